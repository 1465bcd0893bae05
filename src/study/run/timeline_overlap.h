#pragma once

#include <algorithm>
#include <cstddef>
#include <span>

#include "kvsim/replay.h"

namespace kvsim::internal {

// Calls visit(index, share) for each interval of which the time from `from` to `to` covers a share.
template <typename Visit>
void ForEachOverlap(std::span<const Interval> timeline, Nanos from, Nanos to, Visit visit) {
  auto part = std::ranges::partition_point(
      timeline, [&](const Interval& one) { return one.start + one.duration <= from; });
  for (; part != timeline.end() && part->start < to; ++part) {
    const Nanos overlap = std::min(to, part->start + part->duration) - std::max(from, part->start);
    visit(static_cast<std::size_t>(part - timeline.begin()),
          static_cast<double>(overlap) / static_cast<double>(part->duration));
  }
}

}  // namespace kvsim::internal
