#pragma once

#include <optional>

#include "base/count.h"
#include "engine/metering/gauges.h"
#include "engine/metering/tally.h"
#include "engine/metering/timeline.h"
#include "engine/metering/track.h"

namespace kvsim::internal {

// Measures one replica's gauges over time, for its own totals and for the timeline.
class Meter {
 public:
  // `track` is null unless the replica is one of several, and `side` absent unless the fleet has
  // two.
  Meter(Timeline& timeline, SimTime warmup, Track* track, FleetSide side = {});

  // The level that holds from `time` until the next step. On a side of a disaggregated fleet, the
  // blocks that it then holds count for that side and for the fleet's peaks, but in `total` they
  // are free: the recordings measure a replica's ledger over its steps alone.
  void Rest(SimTime time, const Gauges& gauges, bool is_bounded);
  void AddStep(SimTime start, SimTime duration, const Gauges& gauges) {
    if (start > measured_) RestUntil(start);
    if (high_water_.IsBelow(gauges[kAllocated]) && start + duration >= first_counted_) {
      high_water_.Set(gauges, std::max(start, warmup_));
    }
    Measure(duration, gauges);
    if (track_ != nullptr) track_->Add(start, gauges);
  }
  // REQUIRES: it follows a step at once, and lasts no longer than room().
  void AddSkipped(const SkippedSteps& skip);
  SimTime room() const { return boundary_ - measured_; }

  SimTime measured() const { return measured_; }
  // REQUIRES: it is resting, and end >= measured().
  void Finish(SimTime end);
  const Tally& total() const { return total_; }
  // What its side's areas have beyond those.
  const Tally& held_at_rest() const { return held_at_rest_; }
  const HighWater& high_water() const { return high_water_; }

 private:
  void Measure(SimTime duration, const Gauges& gauges) {
    if (duration > room()) duration = CrossBoundaries(duration, gauges);
    open_.Add(gauges, duration);
    measured_ += duration;
  }
  SimTime CrossBoundaries(SimTime duration, const Gauges& gauges);
  void RestUntil(SimTime time) {
    AddHolding(time);
    Measure(time - measured_, resting_);
  }
  void AddHolding(SimTime until);
  SimTime SkipIntervals(SimTime duration, const Gauges& gauges);
  void Close();
  void Open();

  Timeline& timeline_;
  SimTime warmup_;
  SimTime first_counted_;  // a step counts if it ends then or later
  Track* track_;
  FleetSide side_;
  SimTime measured_ = 0;
  // From opened_ to measured_. It is closed at each boundary of the timeline, and at the warm-up.
  Tally open_;
  SimTime opened_ = 0;
  SimTime boundary_ = 0;
  Tally total_;
  HighWater high_water_;
  Gauges resting_{};
  bool is_disaggregated_;
  std::optional<Gauges> holding_;  // the level at rest, less resting_
  Tally held_at_rest_;
};

}  // namespace kvsim::internal
