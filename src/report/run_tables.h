// The tables of a run's reports, but for the ledger.
#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "kvsim/run.h"
#include "report/rows.h"

namespace kvsim::internal {

Rows LatencyRows(const RunSummary& run);

// Only the header, unless the run has observed metrics.
Rows ObservedRows(const RunResult& run);

struct Breakdown {
  std::string title;
  std::string caption;
  Rows rows;
};

// A table for each way in which the run has several parts, such as replicas or priorities.
std::vector<Breakdown> Breakdowns(const RunResult& run);

// The place of the one that computed the most tokens. REQUIRES: there are several.
std::size_t BusiestReplica(const RunSummary& run);

}  // namespace kvsim::internal
