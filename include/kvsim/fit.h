// The smallest pool or fleet, or the highest load, that meets conditions: what `kvsim fit` does.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "kvsim/batch.h"

namespace kvsim {

struct FitQuery {
  // "num-gpu-blocks-override", "kv-cache-memory-bytes", "replicas" or "rate-scale".
  std::string find;
  std::vector<std::string> require;  // see Condition
  int repeats = 0;                   // jittered runs that must pass too
  // Also find the answers for steps that are faster and slower by this share. If absent, 0.15 on
  // an uncalibrated clock, and otherwise none.
  std::optional<double> clock_error;
};

struct FitResult {
  Json summary;               // the document that --json prints; docs/studies.md describes it
  std::string command;        // for a shell; it repeats the study
  std::optional<Job> answer;  // what repeats summary["run"]; absent if no value passes
};

// Throws Error.
FitResult Fit(TraceSource trace, const Settings& settings, const FitQuery& query,
              const BatchOptions& options = {});

}  // namespace kvsim
