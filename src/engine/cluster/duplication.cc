#include "engine/cluster/duplication.h"

#include <algorithm>
#include <tuple>
#include <vector>

namespace kvsim::internal {
namespace {

struct HashRange {
  ChainId chain;
  int group;
  Range range;
};

Blocks CountDistinct(std::span<HashRange> ranges) {
  std::ranges::sort(ranges, [](const HashRange& a, const HashRange& b) {
    return std::tie(a.chain, a.group, a.range.begin) < std::tie(b.chain, b.group, b.range.begin);
  });
  Blocks distinct = 0;
  HashRange seen = {.chain = kNoChain};
  for (const HashRange& hashes : ranges) {
    if (hashes.chain != seen.chain || hashes.group != seen.group)
      seen = {hashes.chain, hashes.group, {}};
    distinct +=
        std::max<Blocks>(hashes.range.end - std::max(hashes.range.begin, seen.range.end), 0);
    seen.range.end = std::max(seen.range.end, hashes.range.end);
  }
  return distinct;
}

}  // namespace

Blocks DuplicatedBlocks(std::span<const Pool* const> pools) {
  std::vector<HashRange> ranges;
  Blocks total = 0;
  for (const Pool* pool : pools) {
    const std::size_t first = ranges.size();
    pool->ForEachList([&](const ExtentList& list) {
      if (IsPrivate(list.chain)) return;
      for (const auto& [extent, end] : list.found()) {
        ranges.push_back({list.chain, list.group, extent->range()});
      }
    });
    total += CountDistinct(std::span(ranges).subspan(first));
  }
  return total - CountDistinct(ranges);
}

}  // namespace kvsim::internal
