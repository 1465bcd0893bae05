#include "engine/cluster/duplication.h"

#include <algorithm>
#include <tuple>
#include <vector>

namespace kvsim::internal {
namespace {

struct NameRange {
  ChainId chain;
  int group;
  Range range;
};

Blocks CountDistinct(std::span<NameRange> names) {
  std::ranges::sort(names, [](const NameRange& a, const NameRange& b) {
    return std::tie(a.chain, a.group, a.range.begin) < std::tie(b.chain, b.group, b.range.begin);
  });
  Blocks distinct = 0;
  NameRange seen = {.chain = kNoChain};
  for (const NameRange& name : names) {
    if (name.chain != seen.chain || name.group != seen.group) seen = {name.chain, name.group, {}};
    distinct += std::max<Blocks>(name.range.end - std::max(name.range.begin, seen.range.end), 0);
    seen.range.end = std::max(seen.range.end, name.range.end);
  }
  return distinct;
}

}  // namespace

Blocks DuplicatedBlocks(std::span<const Pool* const> pools) {
  std::vector<NameRange> names;
  Blocks total = 0;
  for (const Pool* pool : pools) {
    const std::size_t first = names.size();
    pool->ForEachList([&](const ExtentList& shelf) {
      if (IsPrivate(shelf.chain)) return;
      for (const Extent* extent : shelf.found()) {
        names.push_back({shelf.chain, shelf.group, extent->range()});
      }
    });
    total += CountDistinct(std::span(names).subspan(first));
  }
  return total - CountDistinct(names);
}

}  // namespace kvsim::internal
