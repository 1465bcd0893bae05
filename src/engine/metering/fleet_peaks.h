#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "engine/metering/gauges.h"
#include "engine/metering/peak_finder.h"
#include "engine/metering/tally.h"
#include "engine/metering/timeline.h"
#include "engine/metering/track.h"

namespace kvsim::internal {

// Finds the peaks of the sum over replicas. Each replica logs its levels, and a gauge is followed
// step by step only where the sum of their own peaks could beat its record.
class FleetPeaks {
 public:
  // With `timeline`, its intervals get their peaks too.
  FleetPeaks(int replicas, Nanos warmup, Timeline* timeline);

  Track& track(int replica) { return tracks_[replica]; }
  // REQUIRES: every level that begins before `time` is logged.
  void MergeUntil(Nanos time);
  void Finish(Nanos end);

  const Gauges& peak() const { return peak_; }
  const HighWater& high_water() const { return high_water_; }

 private:
  void MergeSpan(Nanos until);
  std::optional<PeakFinder::Peak> PeakAbove(std::int64_t record, std::size_t gauge, Nanos until);
  Gauges SumAt(Nanos time) const;

  std::vector<Track> tracks_;
  Nanos warmup_;
  Timeline* timeline_;
  Nanos merged_ = 0;
  PeakFinder finder_;
  Gauges peak_{};
  HighWater high_water_;
};

}  // namespace kvsim::internal
