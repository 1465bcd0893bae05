#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace kvsim::internal {

using ShellCommand = std::vector<std::string>;

// Splits pasted shell text into commands and their words. Follows quotes, comments, continuation
// lines and the variables that the text itself assigns; drops redirections. Runs nothing, and does
// not read the environment. Throws Error.
std::vector<ShellCommand> SplitShellWords(std::string_view text);

}  // namespace kvsim::internal
