// What the studies that make many runs have in common: their traces, and where runs happen.
#pragma once

#include <cstddef>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "kvsim/run.h"

namespace kvsim {

namespace internal {
class ModelCache;
}

// The arguments of one Run.
struct Job {
  std::shared_ptr<const Trace> trace;
  Settings settings;
  std::shared_ptr<internal::ModelCache> models;  // of its study, which loads each once; or null
};

struct JobResult {
  Json summary;       // null if the run threw an Error
  std::string error;  // that Error's message
};

// Exceptions other than Error pass through.
JobResult RunJob(const Job& job, ReplayOptions options = {});

// Answers as RunJob would for each job, in order.
using Executor = std::function<std::vector<JobResult>(const std::vector<Job>&)>;

// Results do not depend on `threads` or `executor`.
struct BatchOptions {
  int threads = 0;       // 0 is one per core
  Executor executor;     // in place of local threads
  ReplayOptions replay;  // of every local run; its callbacks are called from several threads
  // Called after each local run of a grid or of a set of scenarios, from one thread at a time.
  std::function<void(std::size_t done, std::size_t total)> on_progress;
  // Whether Compare and Fit end by replaying, with timelines, the runs that a page draws.
  bool timelines = true;
  // Called before each run of a batch, with the command that makes it.
  std::function<void(std::string_view)> on_diagnostic;
};

// The value that one combination has on one axis of a Sweep.
struct Varied {
  bool operator==(const Varied&) const = default;

  std::string name;
  Settings::Value value;  // a duration is its text
};

// One metric over an exact run and its jittered repeats.
struct Spread {
  double min = 0;
  double mean = 0;
  double max = 0;
};

inline constexpr std::size_t kMaxGridCells = 10'000;  // combinations of one Sweep
inline constexpr int kMaxRepeats = 1'000;

// Files, read once for each way of reading them that is asked for; or a trace that is loaded.
class TraceSource {
 public:
  explicit TraceSource(std::vector<std::string> paths) : paths_(std::move(paths)) {}
  explicit TraceSource(std::shared_ptr<const Trace> trace) : loaded_(std::move(trace)) {}

  // Throws Error if a loaded trace, or standard input, is asked for in a second way.
  std::shared_ptr<const Trace> For(const Settings& settings);

 private:
  std::vector<std::string> paths_;
  std::shared_ptr<const Trace> loaded_;
  std::map<std::string, std::shared_ptr<const Trace>> by_reading_;
};

}  // namespace kvsim
