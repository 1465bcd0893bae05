#pragma once

#include <string>
#include <string_view>

#include "cli/command.h"

namespace kvsim::internal {

// Lists the commands whose names start with `prefix`.
std::string Overview(std::string_view prefix = "");

std::string Help(const Command& command);

}  // namespace kvsim::internal
