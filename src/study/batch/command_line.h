// Commands that a user can paste into a shell.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "kvsim/json.h"
#include "kvsim/settings.h"

namespace kvsim::internal {

// `flags` holds values by name. A list repeats its flag.
std::string ShellFlags(const Json& flags);
std::string ShellCommand(std::string_view command, const std::vector<std::string>& files,
                         const Json& flags);

// The values that the user gave, as `flags`.
Json GivenFlags(const Settings& settings);

}  // namespace kvsim::internal
