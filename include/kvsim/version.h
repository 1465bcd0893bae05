#pragma once

#include <string_view>

namespace kvsim {

std::string_view Version();

// The release whose scheduler the default policies equal.
inline constexpr std::string_view kVllmVersion = "0.33.0";

}  // namespace kvsim
