#pragma once

#include <cstddef>
#include <deque>
#include <vector>

#include "engine/metering/gauges.h"
#include "engine/metering/tally.h"
#include "engine/metering/timeline.h"

namespace kvsim {

// Finds the peaks of the sum over replicas. Each replica logs its levels, and the logs are merged
// step by step only where the sum of their own peaks could beat a record.
class FleetPeaks {
 public:
  // One replica's levels that are not yet merged, in time order.
  class Track {
   public:
    void Add(Nanos start, const Gauges& level);
    void Add(const Stretch& stretch);

    const Gauges& level() const { return level_; }
    Nanos next_change() const;
    void Step();
    void SkipTo(Nanos time);
    Gauges PeakBefore(Nanos time) const;

   private:
    struct Entry {
      Gauges peak;      // of a single level, that level
      Stretch stretch;  // of a single level, only its start
      std::vector<Beat> beats;
    };

    std::deque<Entry> entries_;
    std::size_t next_beat_ = 0;
    Gauges level_{};
  };

  // With `timeline`, its intervals get their peaks too.
  FleetPeaks(int replicas, Nanos warmup, Timeline* timeline);

  Track& track(int replica) { return tracks_[replica]; }
  // REQUIRES: every level that begins before `time` is logged.
  void MergeUntil(Nanos time);
  void Finish(Nanos end);

  const Gauges& peak() const { return peak_; }
  const HighWater& high_water() const { return high_water_; }

 private:
  bool CouldBeatRecord(Nanos time) const;
  Gauges Sum() const;
  void Observe(Nanos until, const Gauges& sum);

  std::vector<Track> tracks_;
  Nanos warmup_;
  Timeline* timeline_;
  Nanos merged_ = 0;
  Gauges peak_{};
  HighWater high_water_;
};

}  // namespace kvsim
