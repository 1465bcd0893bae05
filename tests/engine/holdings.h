#pragma once

#include <gtest/gtest.h>

#include <iterator>
#include <map>

#include "engine/observed.h"
#include "engine/random_case.h"

namespace kvsim::internal {

// Following holders changes no result, and at every step they hold what the ledger refers to.
inline void ExpectHoldingsAddUp(const Case& made) {
  const Observed without = Observe(made.trace, made.config, {.max_intervals = 1});
  if (!without.error.empty()) return;
  const Replay with = ReplayTrace(made.trace, made.config, {.max_intervals = 1, .holders = true});
  ASSERT_NO_FATAL_FAILURE(ExpectSameTotals(with, without));
  ASSERT_EQ(std::ssize(with.holdings->preemptions), with.total.preemptions);

  std::map<int, std::map<Nanos, Bytes>> held;  // by replica: from each time on
  for (const HoldingStep& step : with.holdings->steps) {
    auto& levels = held.try_emplace(step.replica).first->second;
    Bytes level = levels.empty() ? 0 : levels.rbegin()->second;
    for (const HoldingChange& change : with.holdings->ChangesOf(step)) level += change.bytes;
    levels[step.time] = level;
  }
  for (const StepRecord& step : without.steps) {
    if (step.duration == 0) continue;
    const auto& levels = held[step.replica];
    const auto after = levels.upper_bound(step.start);
    ASSERT_EQ(after == levels.begin() ? 0 : std::prev(after)->second,
              step.ledger[kAllocated] + step.ledger[kShared])
        << "step " << step.step << " of replica " << step.replica;
  }
}

}  // namespace kvsim::internal
