// The table of subcommands.
#include "base/fail.h"
#include "cli/command.h"

namespace kvsim::internal {

std::vector<Command> AllCommands() {
  return {
      RunCommand(),            //
      SizeCommand(),           //
      CompareCommand(),        //
      FitCommand(),            //
      CurveCommand(),          //
      CheckCommand(),          //
      CalibrateCommand(),      //
      TraceStatsCommand(),     //
      TraceConvertCommand(),   //
      TraceGenerateCommand(),  //
  };
}

Command CommandNamed(std::string_view name) {
  for (const Command& command : AllCommands()) {
    if (command.name == name) return command;
  }
  Fail("kvsim has no command \"%s\"", name);
}

}  // namespace kvsim::internal
