#pragma once

#include "engine/metering/gauges.h"
#include "engine/metering/tally.h"
#include "engine/metering/timeline.h"
#include "engine/metering/track.h"

namespace kvsim::internal {

// Measures one replica's gauges over time, for its own totals and for the timeline.
class Meter {
 public:
  // `track` is null unless the replica is one of several.
  Meter(Timeline& timeline, Nanos warmup, Track* track);

  // The level that holds from `time` until the next step.
  void Rest(Nanos time, const Gauges& gauges);
  void AddStep(Nanos start, Nanos duration, const Gauges& gauges) {
    if (start > measured_) Measure(start - measured_, resting_);
    if (high_water_.IsBelow(gauges[kAllocated]) && start + duration >= first_counted_) {
      high_water_.Set(gauges, std::max(start, warmup_));
    }
    Measure(duration, gauges);
    if (track_ != nullptr) track_->Add(start, gauges);
  }
  // REQUIRES: it follows a step at once, and lasts no longer than room().
  void AddStretch(const Stretch& stretch);
  Nanos room() const { return boundary_ - measured_; }

  Nanos measured() const { return measured_; }
  // REQUIRES: it is resting, and end >= measured().
  void Finish(Nanos end);
  const Tally& total() const { return total_; }
  const HighWater& high_water() const { return high_water_; }

 private:
  void Measure(Nanos duration, const Gauges& gauges) {
    if (duration > room()) duration = CrossBoundaries(duration, gauges);
    open_.Add(gauges, duration);
    measured_ += duration;
  }
  Nanos CrossBoundaries(Nanos duration, const Gauges& gauges);
  void RaisePeaks(const Stretch& stretch);
  void Close();
  void Open();

  Timeline& timeline_;
  Nanos warmup_;
  Nanos first_counted_;  // a step counts if it ends then or later
  Track* track_;
  Nanos measured_ = 0;
  // From opened_ to measured_. It is closed at each boundary of the timeline, and at the warm-up.
  Tally open_;
  Nanos opened_ = 0;
  Nanos boundary_ = 0;
  Tally total_;
  HighWater high_water_;
  Gauges resting_{};
};

}  // namespace kvsim::internal
