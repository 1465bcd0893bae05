#include <algorithm>
#include <vector>

#include "policy/queue/table.h"

namespace kvsim::internal {

void ArrangeByLongestPrefix(std::span<QueueEntry> line) {
  // Of the requests that share this many uncached tokens, one goes ahead to cache them for the
  // rest.
  constexpr Tokens kWorthSharing = 32;
  constexpr Tokens kLast = -1;

  std::vector<ChainId> going_ahead;
  for (QueueEntry& entry : line) {
    if (entry.hit > kWorthSharing || entry.path->shared_tokens() < kWorthSharing) continue;
    const ChainId chain = entry.path->ChainAt(kWorthSharing - 1);
    if (std::ranges::count(going_ahead, chain) > 0) {
      entry.hit = kLast;
    } else {
      going_ahead.push_back(chain);
    }
  }
  const auto longer = [](const QueueEntry& a, const QueueEntry& b) { return a.hit > b.hit; };
  if (!std::ranges::is_sorted(line, longer)) std::ranges::stable_sort(line, longer);
}

}  // namespace kvsim::internal
