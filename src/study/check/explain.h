// Why a condition failed: the first event in the run that bears on it.
#pragma once

#include "kvsim/batch.h"
#include "kvsim/condition.h"

namespace kvsim::internal {

// Replays `job`. Returns {what, time_ns, replica, step, requests[], ledger}, or null if no single
// event bears on the condition.
Json ExplainFailure(const Job& job, const Condition& failed, const ReplayOptions& options);

}  // namespace kvsim::internal
