// The table of subcommands.
#include "cli/command.h"

namespace kvsim {

std::vector<Command> AllCommands() {
  return {
      RunCommand(),            //
      SizeCommand(),           //
      TraceStatsCommand(),     //
      TraceConvertCommand(),   //
      TraceGenerateCommand(),  //
  };
}

}  // namespace kvsim
