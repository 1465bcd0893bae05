#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "kvsim/admission.h"

namespace kvsim::internal {

// Who gives up its blocks when a running request cannot grow.
struct VictimChoice {
  std::string_view name;
  std::string_view help;
  std::size_t (*pick)(const EngineView&);  // an index into the running requests
  bool rejoins_at_back = false;
};

// Throws Error for an unknown name.
const VictimChoice& VictimChoiceNamed(const std::string& name);

}  // namespace kvsim::internal
