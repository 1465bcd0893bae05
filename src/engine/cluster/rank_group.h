#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "engine/cluster/rank.h"
#include "engine/cluster/rank_balancer.h"
#include "engine/core/run_context.h"

namespace kvsim::internal {

// Orders a run's events. At one time, steps settle, then requests arrive, then steps are planned.
using Moment = std::int64_t;
constexpr Moment ArrivalMoment(SimTime time) { return time == kNever ? kNever : 2 * time + 1; }
constexpr SimTime TimeOf(Moment moment) { return moment >> 1; }

// Ranks on one clock: they plan a step, settle the oldest open one, and so on. Most groups have one
// rank. The data-parallel ranks of a mixture of experts step together, at the pace of the slowest.
//
// Steps in which every request only decodes are skipped. A skip is worked out ahead, and is booked
// only when it ends or is cut short, so a group costs nothing while others have their events.
class RankGroup {
 public:
  // `balancer` may be null.
  RankGroup(RunContext& run, std::span<Rank> ranks, RankBalancer* balancer);

  // Of its next event; kNever if it has nothing to do.
  Moment next_moment() const { return next_moment_; }
  // Runs that event, and then those before `until`, which a RankListener may lower meanwhile. No
  // skip is worked out beyond `horizon`. Returns the latest of their moments.
  Moment RunUntil(const Moment& until, SimTime horizon);

  // Books the steps of a skip that are planned before `time`, and gives up the rest.
  void CatchUp(SimTime time);
  // When the skip that is not yet booked begins; kNever if there is none.
  SimTime unbooked_from() const { return skipped_ > 0 ? busy_until_ : SimTime(kNever); }
  // Whether that skip would change what a router finds in its caches.
  bool has_unbooked_evictions() const;
  // It has something to do at `time`, if it is idle until then.
  void Wake(SimTime time);

 private:
  std::size_t open_plans() const { return plans_.size(); }

  // When each open step ends, oldest first; and then each step of the skip.
  SimTime* ends() { return ends_.data() + forgotten_; }
  void ForgetEnds(std::size_t count);

  // `ranks` is ranks_, as a span whose size the compiler knows if it is 1.
  Moment Run(auto ranks, const Moment& until, SimTime horizon);
  void TakeTurn(auto ranks, SimTime horizon);
  bool PlanStep(auto ranks);
  void Settle(auto ranks);
  void GoIdle();
  void AwaitOldest();

  bool FindSkip(auto ranks, SimTime horizon);
  std::size_t TimeSkip(auto ranks, std::size_t steps, SimTime last_end);
  std::size_t TimeEvenSkip(std::size_t steps, SimTime each, SimTime last_end);
  void BookSkip(auto ranks, std::size_t steps);

  RunContext& run_;
  RankBalancer* balancer_;
  const std::span<Rank> ranks_;
  const OpenPlans& plans_;  // every rank has as many
  const StepTime& step_time_;
  const std::size_t depth_;

  SimTime now_;
  SimTime busy_until_;
  Moment next_moment_ = kNever;
  bool is_idle_ = true;
  std::int64_t barren_alarms_ = 0;  // in a row, that led to no step

  std::vector<SimTime> ends_;
  std::size_t forgotten_ = 0;  // at its front
  std::size_t skipped_ = 0;
  std::vector<Rank::SkipTimes> busy_peers_;
};

}  // namespace kvsim::internal
