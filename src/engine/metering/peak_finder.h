#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <vector>

#include "base/count.h"

namespace kvsim::internal {

// Finds the peak of a sum whose changes come in no order. They are summed in bins of time, and only
// those of a bin whose rises could reach the peak are asked for again, and sorted.
class PeakFinder {
 public:
  struct Peak {
    std::int64_t value = 0;  // no level is above it
    SimTime time = kNever;   // when it is first reached, if it is above the record
  };

  // for_each_change(from, until, visit) must call visit(time, difference) for the changes in that
  // span, as if the sum were 0 before it. Changes at one time count as one.
  template <typename ForEachChange>
  Peak Above(std::int64_t record, SimTime from, SimTime until, ForEachChange for_each_change) {
    const int shift =
        static_cast<int>(std::bit_width(static_cast<std::uint64_t>(until - from) / kBins));
    std::array<Bin, kBins> bins{};
    std::int64_t at_start = 0;
    for_each_change(from, until, [&](SimTime time, std::int64_t difference) {
      if (time == from) {
        at_start += difference;
        return;
      }
      Bin& bin = bins[(time - from) >> shift];
      bin.net += difference;
      bin.rises += std::max<std::int64_t>(difference, 0);
    });

    // The sum is known at the end of each bin, so the peak is no lower than the highest of those.
    Peak best = {.value = record};
    std::int64_t bound = at_start;
    std::int64_t sum = at_start;
    for (const Bin& bin : bins) {
      bound = std::max(bound, sum + bin.rises);
      best.value = std::max(best.value, (sum += bin.net) - 1);
    }
    if (bound <= record) return {.value = bound};

    sum = at_start;
    SimTime start = from;
    for (const Bin& bin : bins) {
      const SimTime end = std::min<SimTime>(start + (Nanos{1} << shift), until);
      if (start < end && sum + bin.rises > best.value) {
        Collect(start, end, for_each_change);
        std::ranges::sort(changes_, {}, &Change::time);
        Search(best);
      }
      sum += bin.net;
      start = end;
    }
    return best;
  }

 private:
  static constexpr std::size_t kBins = 64;

  struct Change {
    SimTime time;
    std::int64_t difference;
  };
  struct Bin {
    std::int64_t net = 0;
    std::int64_t rises = 0;
  };

  template <typename ForEachChange>
  void Collect(SimTime from, SimTime until, ForEachChange& for_each_change) {
    changes_.clear();
    for_each_change(from, until, [this](SimTime time, std::int64_t difference) {
      Change& change = changes_.emplace_back();
      change.time = time;
      change.difference = difference;
    });
  }
  // REQUIRES: the collected changes are in order of time.
  void Search(Peak& best);

  std::vector<Change> changes_;
};

}  // namespace kvsim::internal
