// Latency and memory improve as requests are turned away, so `check` and `fit` forbid that unless
// they are told otherwise.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "kvsim/condition.h"
#include "kvsim/outcome.h"
#include "kvsim/run_summary.h"

namespace kvsim::internal {

inline constexpr std::array kWaysToTurnAway = {Status::kRejected, Status::kTruncated,
                                               Status::kTimedOut};

// Reads "rejected", "truncated" or "timed_out". Throws Error.
Status WayToTurnAway(std::string_view name);

// "timed out", as a sentence has it.
std::string_view WayText(Status way);

// The path of the metric that counts a way, such as "requests.rejected".
std::string CountMetric(Status way);
std::int64_t CountOf(Status way, const RunSummary& run);

// "3 rejected, 1 timed out", of those of `ways` that happened.
std::string TurnedAwayText(const RunSummary& run, std::span<const Status> ways = kWaysToTurnAway);

// The ways that are not `allowed`, and whose count no condition bounds.
std::vector<Status> ForbiddenWays(std::span<const Status> allowed,
                                  std::span<const Condition> conditions);

}  // namespace kvsim::internal
