#pragma once

#include <any>
#include <string>

#include "kvsim/policies.h"

namespace kvsim::python {

// What a command left behind.
struct Answer {
  std::string summary;  // JSON
  std::string text;
  std::any result;  // see Invocation::result
  Policies policies;
};

}  // namespace kvsim::python
