#pragma once

#include <string>
#include <vector>

#include "study/run/sides.h"

namespace kvsim::internal {

// The given settings that neither side has a use for, each with the reason.
std::vector<std::string> IdleSettingWarnings(const Sides& sides);

}  // namespace kvsim::internal
