#pragma once

#include <vector>

#include "kvsim/run.h"
#include "report/timeline_data.h"

namespace kvsim::internal {

// The ledger, and then whatever else the run has to show over time. They refer to `run`.
std::vector<TimeChart> TimelineCharts(const RunResult& run);

}  // namespace kvsim::internal
