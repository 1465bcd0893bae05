#pragma once

#include <optional>

#include "settings/shell/words.h"

namespace kvsim::internal {

// Carries out a command that only sets variables or arguments: NAME=VALUE, export and its like,
// read, unset, set and shift. Unless it `is_certain` to run, they become unknown. Returns the names
// that it lists, or nothing for any other command. REQUIRES: it has a word.
std::optional<Words> RunAssignment(const ShellCommand& command, bool is_certain,
                                   ShellVariables& variables);

}  // namespace kvsim::internal
