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
    AddArea(gauges, duration);
    RaiseTo(peak, gauges);
  }

  void AddArea(const Gauges& gauges, SimTime duration) {
    for (std::size_t i = 0; i < kGauges; ++i) area[i] += Area{gauges[i]} * duration;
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
