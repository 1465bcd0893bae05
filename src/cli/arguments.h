#pragma once

#include <span>
#include <string>
#include <vector>

#include "cli/command.h"

namespace kvsim::internal {

// The command's own options, and those that commands share.
std::vector<Option> OptionsOf(const Command& command);

// Fills `call` from the words after the command's name. Throws Error.
void ReadArguments(const Command& command, std::span<const std::string> words, Invocation& call);

}  // namespace kvsim::internal
