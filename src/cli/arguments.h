// The flags that a command takes, and how a command line spells them.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "cli/command.h"
#include "cli/flags.h"

namespace kvsim::internal {

// The command's own options, and those that commands share.
std::vector<Option> OptionsOf(const Command& command);

// Splits the words after the command's name. Throws Error.
ParsedFlags ParseWords(const Command& command, std::span<const std::string> words);

// Throws Error, saying which command does take `flag`, or else suggesting the nearest.
[[noreturn]] void RefuseFlag(const Command& command, const std::string& flag);

}  // namespace kvsim::internal
