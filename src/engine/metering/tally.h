#pragma once

#include <array>
#include <cstddef>

#include "base/count.h"
#include "engine/metering/gauges.h"
#include "kvsim/replay.h"

namespace kvsim::internal {

// Gauges summed over time, exactly, and their peaks.
struct Tally {
  __extension__ using Area = __int128;

  std::array<Area, kGauges> area{};
  Gauges peak{};

  void Add(const Gauges& gauges, SimTime duration) {
    ForEachGauge([&](std::size_t i) {
      const std::int64_t level = gauges[i];
      if (level == 0) return;
      area[i] += Area{level} * duration.value();
      Raise(peak[i], level);
    });
  }

  // Its peaks are raised only `with_peaks`, since a caller may know them already.
  void Add(const SkippedSteps& skip, bool with_peaks) {
    Nanos by_steps = 0;
    Nanos by_takes = 0;
    SimTime end = skip.start;
    std::int64_t steps = 0;
    for (const SkippedStep& step : skip.skipped_steps) {
      by_steps += (step.end - end) * ++steps;
      by_takes += (step.end - end) * step.takes;
      end = step.end;
    }
    const Nanos duration = end - skip.start;
    ForEachGauge([&](std::size_t i) {
      const std::int64_t before = skip.before[i];
      if (skip.per_step[i] != 0 || skip.per_take[i] != 0) {
        area[i] += Area{before} * duration + Area{skip.per_step[i]} * by_steps +
                   Area{skip.per_take[i]} * by_takes;
        if (skip.Bound(i) > peak[i] && with_peaks) Raise(peak[i], skip.Peak(i));
      } else if (before != 0) {
        area[i] += Area{before} * duration;
        Raise(peak[i], before);
      }
    });
  }

  void AddArea(const Gauges& gauges, SimTime duration) {
    ForEachGauge([&](std::size_t i) { area[i] += Area{gauges[i]} * duration.value(); });
  }

  void AddArea(const Tally& other) {
    for (std::size_t i = 0; i < kGauges; ++i) area[i] += other.area[i];
  }

  void Merge(const Tally& other) {
    AddArea(other);
    RaiseTo(peak, other.peak);
  }

  Usage Over(SimTime duration) const {
    const auto level = [&](std::size_t i) -> Level {
      return {duration > 0 ? static_cast<double>(area[i]) / static_cast<double>(duration) : 0,
              peak[i]};
    };
    Usage usage = {.peak = LedgerOf(peak),
                   .running = level(kRunning),
                   .waiting = level(kWaiting),
                   .table_entries = level(kTableEntries),
                   .host_bytes = level(kHostBytes),
                   .referenced_bytes = level(kReferencedBytes),
                   .pool_slots = {level(kPoolSlots), level(kPoolSlots + 1), level(kPoolSlots + 2)}};
    for (std::size_t i = 0; i < kLedgerColumns; ++i) usage.mean[i] = level(i).mean;
    return usage;
  }
};

// The ledger when `allocated` first reached its peak.
struct HighWater {
  Ledger ledger{};
  SimTime time = 0;
  bool is_set = false;

  bool IsBelow(ByteCount allocated) const { return !is_set || ledger[kAllocated] < allocated; }
  void Set(const Gauges& gauges, SimTime when) { *this = {LedgerOf(gauges), when, true}; }
};

}  // namespace kvsim::internal
