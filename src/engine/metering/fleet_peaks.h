#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "base/count.h"
#include "engine/metering/gauges.h"
#include "engine/metering/peak_finder.h"
#include "engine/metering/tally.h"
#include "engine/metering/timeline.h"
#include "engine/metering/track.h"

namespace kvsim::internal {

// Finds the peaks of a sum over replicas. A gauge is followed step by step only where the sum of
// the replicas' own peaks could beat its record.
class FleetPeaks {
 public:
  // What some replicas do in a span of time. Those at rest are kept as one sum, and cost nothing.
  struct Span {
    Gauges At(SimTime time) const;
    // Adds to `all` what some more replicas do in the same time.
    void Include(const Track::Summary& part);

    Gauges resting{};
    std::vector<Track*> active;
    Track::Summary all;
  };

  // With `timeline`, its intervals get their peaks too: those of `side`.
  FleetPeaks(SimTime warmup, Timeline* timeline, FleetSide side = {})
      : warmup_(warmup), timeline_(timeline), side_(side) {}

  // Lowers its bound where that is found to be loose.
  // REQUIRES: nothing has moved in it or it lies within one interval, and on one side of the
  // warm-up's end.
  void Add(Span& span, SimTime from, SimTime until);
  // What is `left` after the last step counts too, as part of the last interval.
  void Finish(SimTime end, const Gauges& left);

  const Gauges& peak() const { return peak_; }
  const HighWater& high_water() const { return high_water_; }

 private:
  PeakFinder::Peak PeakAbove(std::int64_t record, std::size_t gauge, const Span& span, SimTime from,
                             SimTime until);

  SimTime warmup_;
  Timeline* timeline_;
  FleetSide side_;
  PeakFinder finder_;
  Gauges peak_{};
  HighWater high_water_;
};

}  // namespace kvsim::internal
