#include "engine/cluster/duplication.h"

#include <algorithm>
#include <cstdint>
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

Bytes DuplicatedBytes(std::span<const RadixTree* const> trees, const SlotPools& pools,
                      const Trace& trace, bool reuse_outputs) {
  ByPool<std::vector<HashRange>> ranges;
  ByPool<std::int64_t> total = {};
  Path path;
  const auto add = [&](const RadixNode& node) {
    if (!node.on_gpu() || node.author_is_refused) return;
    path.Assign(trace, node.author, reuse_outputs);
    for (const PoolKind pool : kPoolKinds) {
      if (!node.parts[pool].on_gpu) continue;
      TokenCount begin = node.end - node.SlotsIn(pool);
      for (const Path::Leg& leg : path.legs()) {
        const TokenCount end = std::min(leg.end, node.end);
        if (end <= begin) continue;
        ranges[pool].push_back({leg.chain, 0, {begin.value(), end.value()}});
        total[pool] += end - begin;
        begin = end;
      }
    }
  };
  for (const RadixTree* tree : trees) tree->ForEachNode(add);
  const auto copies = [&](PoolKind pool) { return total[pool] - CountDistinct(ranges[pool]); };
  return copies(kFullPool) * pools.full.slot_bytes + copies(kWindowPool) * pools.window.slot_bytes +
         copies(kStatePool) * pools.state.slot_bytes;
}

}  // namespace kvsim::internal
