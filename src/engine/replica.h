#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "engine/metering/meter.h"
#include "engine/run_context.h"
#include "engine/scheduler/scheduler.h"

namespace kvsim::internal {

// Orders a fleet's events. At one time, steps settle, then requests arrive, then steps are planned.
using Moment = std::int64_t;
constexpr Moment ArrivalMoment(Nanos time) { return time == kNever ? kNever : 2 * time + 1; }

// One engine on the run's clock: it plans a step, settles the oldest open one, and so on.
class Replica {
 public:
  Replica(RunContext& run, int index, Track* track);

  Scheduler& scheduler() { return scheduler_; }

  // Of its next event; kNever if it has nothing to do.
  Moment next_moment() const { return next_moment_; }
  // Runs its events before `limit`, and before the clients' next request.
  void Advance(Moment limit);
  // REQUIRES: it has been advanced to `time`.
  void Submit(RequestId id, Nanos time);

  // Until when it has been measured. Throws Error if a request is stuck.
  Nanos Stop();
  // Closes its books at `end`, the latest Stop of the fleet.
  Activity Finish(Nanos end);
  const Meter& meter() const { return meter_; }

 private:
  OpenStep& oldest() { return steps_[oldest_]; }
  OpenStep& newest() { return steps_[(oldest_ + open_ - 1) % steps_.size()]; }

  void Plan();
  void Settle();
  void Coast(Moment limit);
  std::size_t FindBeats(const Scheduler::Lull& lull, Nanos until);
  void RunStep(OpenStep* ahead);
  void GoIdle();
  const Gauges& ReadLevel();
  void Report(Nanos start, Nanos end, const StepLoad& load, const Gauges& gauges);

  RunContext& run_;
  const int index_;
  const StepTime& clock_;
  Scheduler scheduler_;
  Meter meter_;

  Nanos now_ = 0;
  Nanos busy_until_ = 0;
  Moment next_moment_ = kNever;
  bool is_idle_ = true;
  std::array<OpenStep, 2> steps_;
  std::size_t oldest_ = 0;
  std::size_t open_ = 0;
  int barren_plans_ = 0;  // in a row: empty, and preempting nobody
  std::int64_t barren_alarms_ = 0;
  std::int64_t reported_steps_ = 0;
  Stretch stretch_;  // its `before` is kept at the latest level
  std::vector<Beat> beats_;
};

}  // namespace kvsim::internal
