// The table of subcommands.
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

}  // namespace kvsim::internal
