// What a subcommand is. Each has a file of its own, and a row in commands.cc.
#pragma once

#include <any>
#include <cstddef>
#include <functional>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/output.h"
#include "cli/embedder.h"
#include "cli/progress_bar.h"
#include "kvsim/json.h"
#include "kvsim/policies.h"
#include "kvsim/settings.h"

namespace kvsim::internal {

// A flag of one command that is not in the table of settings, such as an output file.
struct Option {
  std::string_view name;
  std::string_view placeholder;  // empty for a switch; ends in "..." if it takes several words
  std::string_view help;
  std::string_view alias;  // a short flag, such as "-o"
  bool recorded = false;
};

// For an option that changes the result: it joins the result's `settings`, and --config may hold
// it.
constexpr Option Recorded(Option option) {
  option.recorded = true;
  return option;
}

// What a command found. The command line prints it, and Python wraps it.
struct Reply {
  int status = 0;
  Json summary;      // the document that --json prints
  std::string text;  // the report, if it is wanted
  bool prints_json = false;
  std::vector<std::string> errors;  // of a command that went on in spite of them
  std::any result;                  // such as the RunResult, for tables and pages made later
};

// One call of a command, with its arguments read.
struct Invocation {
  bool Has(std::string_view option) const { return options.contains(option); }
  // The last value given.
  std::optional<std::string> Value(std::string_view option) const;
  std::vector<std::string> Values(std::string_view option) const;
  // Throws Error unless it is a whole number from `min` to `max`.
  std::optional<std::int64_t> Count(std::string_view option, std::int64_t min,
                                    std::int64_t max) const;
  // Opens the file that an option names; null if it was not given.
  OutputFile* Open(std::string_view option);

  // Adds the Recorded options that were given to the result's `settings`.
  void Record(Json& result) const;
  // Commits the outputs, and puts the result and its report in the reply.
  void Finish(const Json& result, const std::function<std::string()>& text);

  // The trace that the operands name, and how to run it. Both defer to the embedder.
  TraceSource Source() const;
  BatchOptions Batch() const;
  std::shared_ptr<const Trace> ReadTrace(ProgressBar& progress) const;
  // What a reader calls with the share that it has read.
  std::function<void(double)> ShowReading(ProgressBar& progress) const;

  const Embedder& embedder;
  const Policies& policies = embedder.policies;
  std::vector<std::string> operands;
  Settings settings;              // from --config, --serve and flags; the later wins
  std::vector<Sweep::Axis> axes;  // those with several values, if the command takes lists
  std::map<std::string, std::vector<std::string>, std::less<>> options;
  std::vector<std::string> recorded;  // the names of the command's Recorded options
  Outputs outputs;                    // operands, config files and the model are already protected
  Reply reply;
};

struct Command {
  std::string_view name;      // "run", or "trace stats"
  std::string_view operands;  // "" for none, "KIND" for one, "TRACE..." for one or more
  std::string_view summary;   // one line
  std::string_view example;   // a whole command line
  Commands settings = 0;      // the rows of the table that it takes
  bool takes_lists = false;
  std::span<const Option> options;         // besides --json, --config, --serve and --help
  int (*run)(Invocation& call) = nullptr;  // returns the exit status; throws Error for 2
};

Command RunCommand();
Command SizeCommand();
Command CompareCommand();
Command FitCommand();
Command CurveCommand();
Command CheckCommand();
Command CalibrateCommand();
Command TraceStatsCommand();
Command TraceConvertCommand();
Command TraceGenerateCommand();

// In the order of --help.
std::vector<Command> AllCommands();
// Throws Error.
Command CommandNamed(std::string_view name);

}  // namespace kvsim::internal
