// The smallest pool or fleet, or the highest load, that meets conditions; and of several candidate
// deployments the cheapest. This is what `kvsim fit` does.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "kvsim/batch.h"
#include "kvsim/condition.h"

namespace kvsim {

struct FitQuery {
  // "num-gpu-blocks-override", "kv-cache-memory-bytes", "replicas", "prefill-replicas" or
  // "rate-scale".
  std::string find;
  std::vector<std::string> require;  // see Condition
  int repeats = 8;                   // jittered runs that the answer must pass too
  // Real steps may be faster or slower by this share, and the answer holds for the slower. If
  // absent, the expected error of the step time.
  std::optional<double> clock_error;
  std::vector<std::string> allow;            // of "rejected", "truncated" and "timed_out"
  std::map<std::string, double> gpu_prices;  // for an hour, by the name of the GPU
};

// One value that was tried. docs/studies.md describes the members here and below.
struct FitProbe {
  double value = 0;
  std::vector<std::optional<double>> metrics;  // of its exact run, one for each condition
  std::string failure;                         // empty if every run at this value passed
};

// One combination of the lists.
struct FitCandidate {
  std::vector<Varied> varied;
  std::optional<double> value;
  std::optional<std::int64_t> gpus;
  std::optional<double> cost_per_hour;
  std::string reason;  // why it has no value
  bool starts = false;
  Bytes block_bytes = 0;
};

// All but `candidates` is of the first candidate.
struct FitFindings {
  // The knife-edges at the ends of the step time's range, which are multiples of the predicted one.
  struct Clock {
    double low = 1;
    double high = 1;
    std::optional<double> faster;
    std::optional<double> slower;
  };

  std::string find;
  TraceSummary trace;
  std::vector<Condition> require;
  int repeats = 0;
  std::vector<FitCandidate> candidates;  // the cheapest first; there is at least one
  std::optional<RunSummary> run;         // at the answer
  std::string flags;                     // that set it
  std::optional<double> next_worse;
  std::optional<double> knife_edge;
  double planned_slowdown = 1;
  std::optional<Clock> clock;
  std::vector<FitProbe> probes;
  std::string past_the_gpu;  // why the pool that was found does not fit the GPU, if it does not
  std::vector<std::string> warnings;  // besides that one
};

struct FitResult {
  Json summary;               // `findings`, as the document that --json prints
  std::string command;        // for a shell; it repeats the study
  std::optional<Job> answer;  // what repeats summary["run"]; absent if no value passes
  FitFindings findings;
  std::optional<RunResult> timeline;  // of the answer; see BatchOptions::timelines
};

// Each combination of the sweep is a candidate. Throws Error, also if none can start.
FitResult Fit(TraceSource trace, const Sweep& candidates, const FitQuery& query,
              const BatchOptions& options = {});
FitResult Fit(TraceSource trace, const Settings& settings, const FitQuery& query,
              const BatchOptions& options = {});

// Fills `timeline`, for a result that was made without it.
void AddTimelines(FitResult& result, const BatchOptions& options);

}  // namespace kvsim
