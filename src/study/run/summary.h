#pragma once

#include "kvsim/run.h"
#include "kvsim/run_summary.h"
#include "study/run/request_stats.h"

namespace kvsim::internal {

// Fills in every metric of a run. REQUIRES: `summary` has its `pool`, and so has each side.
void AddMetrics(const RunResult& run, const RunStats& stats, RunSummary& summary);

}  // namespace kvsim::internal
