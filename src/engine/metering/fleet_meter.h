#pragma once

#include <deque>
#include <span>

#include "base/count.h"
#include "engine/metering/fleet_peaks.h"
#include "engine/metering/tally.h"
#include "engine/metering/timeline.h"
#include "kvsim/replay.h"

namespace kvsim::internal {

// Sums several ranks: all of them, and each side of a disaggregated fleet.
class FleetMeter {
 public:
  // With `timeline`, its intervals get the peaks of the whole fleet, and of each side.
  FleetMeter(const EngineConfig& config, Timeline* timeline);

  Track& track(int rank) { return whole_.track(rank); }
  // REQUIRES: every level that begins before `time` is logged.
  void MergeUntil(SimTime time);
  // Fills in the total and the sides from replay.replicas, and from the ranks' own `tallies`.
  void Finish(SimTime end, std::span<const Tally> tallies, Replay& replay);

 private:
  Activity Sum(FleetPeaks& peaks, std::span<const Activity> ranks, std::span<const Tally> tallies,
               SimTime end) const;

  SimTime warmup_;
  int prefill_ranks_;
  FleetPeaks whole_;
  std::deque<FleetPeaks> sides_;
};

}  // namespace kvsim::internal
