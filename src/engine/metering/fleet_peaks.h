#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <optional>
#include <vector>

#include "base/count.h"
#include "engine/metering/gauges.h"
#include "engine/metering/peak_finder.h"
#include "engine/metering/tally.h"
#include "engine/metering/timeline.h"
#include "engine/metering/track.h"

namespace kvsim::internal {

// Finds the peaks of the sum over replicas. Each replica logs its levels, and a gauge is followed
// step by step only where the sum of their own peaks could beat its record. Replicas at rest are
// kept as one sum, so they cost nothing.
class FleetPeaks {
 public:
  // With `timeline`, its intervals get their peaks too: those of `side`.
  FleetPeaks(int replicas, SimTime warmup, Timeline* timeline, FleetSide side = {});
  FleetPeaks(const FleetPeaks&) = delete;
  FleetPeaks& operator=(const FleetPeaks&) = delete;

  Track& track(int replica) { return tracks_[replica]; }
  // REQUIRES: every level that begins before `time` is logged.
  void MergeUntil(SimTime time);
  void Finish(SimTime end);

  const Gauges& peak() const { return peak_; }
  const HighWater& high_water() const { return high_water_; }

 private:
  void MergeSpan(SimTime until);
  std::optional<PeakFinder::Peak> PeakAbove(std::int64_t record, std::size_t gauge, SimTime until);
  Gauges SumAt(SimTime time) const;

  std::deque<Track> tracks_;
  std::vector<Track*> woken_;  // since the last merge
  std::vector<Track*> active_;
  Gauges resting_{};  // the sum of the others
  SimTime warmup_;
  Timeline* timeline_;
  FleetSide side_;
  SimTime merged_ = 0;
  PeakFinder finder_;
  Gauges peak_{};
  HighWater high_water_;
};

}  // namespace kvsim::internal
