#pragma once

#include "kvsim/run.h"
#include "study/run/request_stats.h"

namespace kvsim::internal {

// Appends every metric of a run to `summary`, which has the `pool`. docs/results.md defines them.
void AddMetrics(const RunResult& run, const RunStats& stats, Json& summary);

}  // namespace kvsim::internal
