// Why a condition failed: the first event in the run that bears on it.
#pragma once

#include <optional>

#include "kvsim/check.h"
#include "kvsim/condition.h"

namespace kvsim::internal {

// Replays `job`. Nothing if no single event bears on the condition.
std::optional<FailureEvent> ExplainFailure(const Job& job, const Condition& failed,
                                           const ReplayOptions& options);

}  // namespace kvsim::internal
