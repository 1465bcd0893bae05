// One trace under a grid of settings: what `kvsim compare` does.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "kvsim/batch.h"

namespace kvsim {

// One combination of the sweep. docs/studies.md describes the members.
struct ComparedRun {
  enum class Mark : std::uint8_t {
    kError,
    kTurnedAway,
    kOverloaded,
    kBlockSize,
    kBackend,
    kOracle,
  };

  std::vector<Varied> varied;
  std::optional<RunSummary> run;  // absent if it cannot start
  std::string error;              // why not
  std::map<Mark, std::string> marks;
  std::optional<double> unseen_hit_rate;
  std::map<std::string, std::optional<Spread>, std::less<>> spread;  // by metric, if repeated
};

// Numbers are indexes of runs.
struct ComparisonVerdict {
  struct Difference {
    std::string metric;
    std::size_t best = 0;
    std::size_t worst = 0;
    std::string text;
  };

  std::string text;  // the recommendation and its reason
  // The run to take, then any that are as good. Empty if none can be recommended.
  std::vector<std::size_t> best;
  std::vector<Difference> differences;
  std::vector<std::string> by_gpus;  // the same among runs on equally many GPUs, if counts differ
};

struct Comparison {
  std::vector<ComparedRun> runs;
  int repeats = 0;
  ComparisonVerdict verdict;
  std::vector<std::string> notes;
  std::vector<std::string> warnings;  // those that every run has
};

struct CompareResult {
  Json summary;           // `comparison`, as the document that --json prints
  std::string command;    // for a shell; it repeats the study
  std::vector<Job> rows;  // what repeats each of the runs
  Comparison comparison;
  std::map<std::size_t, RunResult> timelines;  // by row; see BatchOptions::timelines
};

// Runs every combination of the sweep, the last axis changing fastest; with no axis, those block
// sizes from 16 to 256 that the back end takes. Each also gets `repeats` jittered runs; if that is
// 0, only the first gets a few. A combination that cannot start is a row with an `error`. Throws
// Error if none can.
CompareResult Compare(TraceSource trace, Sweep sweep, int repeats = 0,
                      const BatchOptions& options = {});

// Fills `timelines`, for a result that was made without them.
void AddTimelines(CompareResult& result, const BatchOptions& options);

}  // namespace kvsim
