#pragma once

#include "kvsim/run.h"

namespace kvsim::internal {

// Sets the metrics of --observed beside the run's own, over the time that both cover: fills
// run.observed and run.metrics.observed, and says how it did. Throws Error.
// REQUIRES: the run has its metrics, and a timeline of at least kObservedIntervals if it is long.
void CompareWithObserved(RunResult& run);

inline constexpr std::int64_t kObservedIntervals = 2048;

}  // namespace kvsim::internal
