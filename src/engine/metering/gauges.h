#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

#include "cache/books.h"
#include "kvsim/ledger.h"

namespace kvsim::internal {

// What is measured over time: the ledger's columns, then these.
enum Gauge : std::uint8_t {
  kRunning = kLedgerColumns,
  kWaiting,
  kTableEntries,
  kHostBytes,
  kReferencedBytes,
  kGauges
};
using Gauges = std::array<std::int64_t, kGauges>;

// Sets the gauges that come from a cache. Linear, as ReadLedger is.
inline void ReadCacheGauges(const Books& books, Lengths lengths, PoolCounts pool, ByteRates rates,
                            Gauges& gauges) {
  ReadLedger(books, lengths, pool, rates, std::span(gauges).first<kLedgerColumns>());
  gauges[kTableEntries] = books.entries;
  gauges[kReferencedBytes] = gauges[kAllocated] + gauges[kShared];
}

inline Ledger LedgerOf(const Gauges& gauges) {
  Ledger ledger;
  std::copy_n(gauges.begin(), kLedgerColumns, ledger.begin());
  return ledger;
}

inline void RaiseTo(Gauges& peak, const Gauges& level) {
  for (std::size_t i = 0; i < kGauges; ++i) {
    if (level[i] > peak[i]) [[unlikely]]
      peak[i] = level[i];
  }
}

// One step of a Stretch. A take is one request crossing a block boundary, and so taking blocks.
struct Beat {
  Nanos end = 0;
  std::int64_t takes = 0;  // since the stretch began, this step's included
};

// Steps in which the same requests only decode. Every gauge is then linear in the number of steps
// and of block boundaries crossed, so a stretch is measured as a whole.
struct Stretch {
  // Within these bounds a sum of durations x steps, or x takes, fits in 64 bits.
  static constexpr Nanos kLongest = Nanos{1} << 36;
  static constexpr std::int64_t kMostTakes = 1 << 26;
  static constexpr std::int64_t kMostSteps = 1024;

  Nanos start = 0;
  Gauges before{};  // of the step before it
  Gauges per_step{};
  Gauges per_take{};
  std::span<const Beat> beats;  // not empty

  Nanos StartOf(std::size_t step) const { return step == 0 ? start : beats[step - 1].end; }

  // The step that runs at `time`, or else the nearest.
  std::size_t StepAt(Nanos time) const {
    if (time < beats.front().end) return 0;
    return std::partition_point(beats.begin(), beats.end() - 1,
                                [&](Beat beat) { return beat.end <= time; }) -
           beats.begin();
  }
  bool IsFlat(std::size_t gauge) const {
    return per_step[gauge] == 0 && (per_take[gauge] == 0 || beats.back().takes == 0);
  }

  std::int64_t At(std::size_t step, std::size_t gauge) const {
    return before[gauge] + static_cast<std::int64_t>(step + 1) * per_step[gauge] +
           beats[step].takes * per_take[gauge];
  }

  Gauges At(std::size_t step) const {
    Gauges gauges;
    for (std::size_t i = 0; i < kGauges; ++i) gauges[i] = At(step, i);
    return gauges;
  }

  // At least Peak, and cheaper.
  std::int64_t Bound(std::size_t gauge) const {
    return before[gauge] + std::max<std::int64_t>(per_step[gauge], 0) * std::ssize(beats) +
           std::max<std::int64_t>(per_take[gauge], 0) * beats.back().takes;
  }

  std::int64_t Peak(std::size_t gauge) const {
    if (per_step[gauge] >= 0 && per_take[gauge] >= 0) return At(beats.size() - 1, gauge);
    std::int64_t peak = At(0, gauge);
    if (per_step[gauge] <= 0 && per_take[gauge] <= 0) return peak;
    for (std::size_t step = 1; step < beats.size(); ++step) peak = std::max(peak, At(step, gauge));
    return peak;
  }
};

}  // namespace kvsim::internal
