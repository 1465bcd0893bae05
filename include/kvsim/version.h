#pragma once

#include <string_view>

namespace kvsim {

std::string_view Version();

}  // namespace kvsim
