#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

#include "base/count.h"
#include "cache/usage_counters.h"
#include "kvsim/ledger.h"

namespace kvsim::internal {

// What is measured over time: the ledger's columns, then these.
enum Gauge : std::uint8_t {
  kRunning = kLedgerColumns,
  kWaiting,
  kTableEntries,
  kHostBytes,
  kReferencedBytes,
  kPoolSlots,  // allocated in each of SGLang's three pools
};
inline constexpr std::size_t kGauges = kPoolSlots + 3;
using Gauges = std::array<std::int64_t, kGauges>;

// Sets the gauges that come from a cache. Linear, as ReadLedger is.
inline void ReadCacheGauges(const UsageCounters& counters, Lengths lengths, PoolCounts pool,
                            ByteRates rates, Gauges& gauges) {
  ReadLedger(counters, lengths, pool, rates, std::span(gauges).first<kLedgerColumns>());
  gauges[kTableEntries] = counters.entries;
  gauges[kReferencedBytes] = gauges[kAllocated] + gauges[kShared];
}

inline Ledger LedgerOf(const Gauges& gauges) {
  Ledger ledger;
  std::copy_n(gauges.begin(), kLedgerColumns, ledger.begin());
  return ledger;
}

// Unrolled, so that each gauge has branches of its own, which then seldom change their way.
template <typename Visit>
[[gnu::always_inline]] inline void ForEachGauge(Visit visit) {
#pragma GCC unroll 32
  for (std::size_t i = 0; i < kGauges; ++i) visit(i);
}

inline void Raise(std::int64_t& peak, std::int64_t level) {
  if (level > peak) [[unlikely]]
    peak = level;
}

inline void AddTo(Gauges& sum, const Gauges& term, std::int64_t times = 1) {
  ForEachGauge([&](std::size_t i) { sum[i] += times * term[i]; });
}

inline void RaiseTo(Gauges& peak, const Gauges& level) {
  ForEachGauge([&](std::size_t i) { Raise(peak[i], level[i]); });
}

// One step of a SkippedSteps. A take is one request crossing a block boundary, and so taking
// blocks.
struct SkippedStep {
  SimTime end = 0;
  std::int64_t takes = 0;  // since the skip began, this step's included
};

// Steps in which the same requests only decode. Every gauge is then linear in the number of steps
// and of block boundaries crossed, so a skip is measured as a whole.
struct SkippedSteps {
  // Within these bounds a sum of durations x steps, or x takes, fits in 64 bits.
  static constexpr SimTime kLongest = SimTime{1} << 36;
  static constexpr std::int64_t kMostTakes = 1 << 26;
  static constexpr std::int64_t kMostSteps = 1024;

  SimTime start = 0;
  Gauges before{};  // of the step before it
  Gauges per_step{};
  Gauges per_take{};
  std::span<const SkippedStep> skipped_steps;  // not empty

  SimTime StartOf(std::size_t step) const {
    return step == 0 ? start : skipped_steps[step - 1].end;
  }

  // The step that runs at `time`, or else the nearest.
  std::size_t StepAt(SimTime time) const {
    if (time < skipped_steps.front().end) return 0;
    return std::partition_point(skipped_steps.begin(), skipped_steps.end() - 1,
                                [&](SkippedStep step) { return step.end <= time; }) -
           skipped_steps.begin();
  }
  bool IsFlat(std::size_t gauge) const {
    return per_step[gauge] == 0 && (per_take[gauge] == 0 || skipped_steps.back().takes == 0);
  }

  std::int64_t At(std::size_t step, std::size_t gauge) const {
    return before[gauge] + static_cast<std::int64_t>(step + 1) * per_step[gauge] +
           skipped_steps[step].takes * per_take[gauge];
  }

  Gauges At(std::size_t step) const {
    Gauges gauges;
    for (std::size_t i = 0; i < kGauges; ++i) gauges[i] = At(step, i);
    return gauges;
  }

  // At least Peak, and cheaper.
  std::int64_t Bound(std::size_t gauge) const {
    return before[gauge] + std::max<std::int64_t>(per_step[gauge], 0) * std::ssize(skipped_steps) +
           std::max<std::int64_t>(per_take[gauge], 0) * skipped_steps.back().takes;
  }

  std::int64_t Peak(std::size_t gauge) const {
    if (per_step[gauge] >= 0 && per_take[gauge] >= 0) return At(skipped_steps.size() - 1, gauge);
    std::int64_t peak = At(0, gauge);
    if (per_step[gauge] <= 0 && per_take[gauge] <= 0) return peak;
    for (std::size_t step = 1; step < skipped_steps.size(); ++step)
      peak = std::max(peak, At(step, gauge));
    return peak;
  }
};

}  // namespace kvsim::internal
