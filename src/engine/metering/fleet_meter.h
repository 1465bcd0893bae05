#pragma once

#include <deque>
#include <optional>
#include <span>
#include <vector>

#include "base/count.h"
#include "engine/metering/fleet_peaks.h"
#include "engine/metering/meter.h"
#include "engine/metering/tally.h"
#include "engine/metering/timeline.h"
#include "kvsim/replay.h"

namespace kvsim::internal {

// Sums several ranks: all of them, and each side of a disaggregated fleet.
class FleetMeter {
 public:
  // With `timeline`, its intervals get the peaks of the whole fleet, and of each side.
  FleetMeter(const EngineConfig& config, Timeline* timeline);
  FleetMeter(const FleetMeter&) = delete;
  FleetMeter& operator=(const FleetMeter&) = delete;

  Track& track(int rank) { return tracks_[rank]; }
  // REQUIRES: every level that begins before `time` is logged.
  void MergeUntil(SimTime time);
  // Fills in the total and the sides from replay.replicas, and from the ranks' own `meters`.
  void Finish(SimTime end, std::span<const Meter* const> meters, Replay& replay);

 private:
  struct Part {
    FleetPeaks peaks;
    FleetPeaks::Span span;
  };

  Part& PartOf(const Track& track) {
    return track.replica() < prefill_ranks_ ? parts_.front() : parts_.back();
  }
  SimTime EndOfSpan(SimTime limit);
  void MergeSpan(SimTime until);
  void JoinSides();
  Activity Sum(Part& part, std::span<const Activity> ranks, std::span<const Meter* const> meters,
               SimTime end, bool is_side) const;

  SimTime warmup_;
  Timeline* timeline_;
  int prefill_ranks_;
  std::deque<Track> tracks_;
  std::vector<Track*> woken_;  // since the last merge
  std::vector<Part> parts_;    // the whole fleet, or its two sides
  std::optional<Part> both_sides_;
  SimTime merged_;
};

}  // namespace kvsim::internal
