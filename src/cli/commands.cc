// The table of subcommands.
#include "cli/command.h"

namespace kvsim {

std::vector<Command> AllCommands() {
  return {
      // One row a line.
  };
}

}  // namespace kvsim
