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

// Those that the run has of: misses, holders, tenants, priorities and replicas.
std::vector<Breakdown> Breakdowns(const RunResult& run);

// When, and in a fleet where: "from 14:05:12 to 14:05:40 on replica 2".
std::string BurstText(const RunResult& run, const PreemptionBurst& burst);

// Each of these requires several replicas, and counts a data-parallel rank as one.

// The one that computed the most tokens, against the mean of its side.
std::size_t BusiestReplica(const RunResult& run);
// "replica 2", or "prefill replica 0".
std::string ReplicaName(const RunResult& run, std::size_t replica);

}  // namespace kvsim::internal
