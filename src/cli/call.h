// The one way in to a command, for the command line and for Python alike.
#pragma once

#include "cli/command.h"
#include "cli/flags.h"

namespace kvsim::internal {

// Runs `command`, and writes the files that it is asked for. It prints nothing. Throws Error.
Reply Call(const Command& command, ParsedFlags arguments, const Embedder& embedder);

}  // namespace kvsim::internal
