#pragma once

#include <nanobind/nanobind.h>

#include <any>
#include <string>

#include "kvsim/policies.h"
#include "kvsim/run.h"

namespace kvsim::python {

// What a command left behind.
struct Answer {
  std::string summary;  // JSON
  std::string text;
  std::any result;  // see Invocation::result
  Policies policies;
};

// Throws Error unless it is of a single run.
const RunResult& RunOf(const Answer& answer);

void BindLockstep(nanobind::class_<Answer>& answers);

}  // namespace kvsim::python
