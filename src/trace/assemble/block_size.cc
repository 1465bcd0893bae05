#include "trace/assemble/block_size.h"

#include <algorithm>
#include <bit>
#include <utility>
#include <vector>

namespace kvsim::internal {
namespace {

// The largest size at which the last id still covers a token.
Tokens LargestBlockSize(const IdCount& count) {
  return count.ids == 1 ? kMaxTokens : (count.prompt - 1) / (count.ids - 1);
}

BlockSizeRange MostPopularBlockSizes(std::span<const IdCount> counts) {
  std::vector<std::pair<Tokens, int>> edges;  // from this size on, one row more or fewer fits
  for (const IdCount& count : counts) {
    const Tokens low = count.prompt / (count.ids + 1) + 1;
    if (low > LargestBlockSize(count)) continue;
    edges.emplace_back(low, 1);
    edges.emplace_back(LargestBlockSize(count) + 1, -1);
  }
  std::ranges::sort(edges);
  BlockSizeRange best;
  std::int64_t fitting = 0;
  std::int64_t most = 0;
  for (std::size_t i = 0; i < edges.size(); ++i) {
    fitting += edges[i].second;
    if (fitting <= most) continue;
    most = fitting;
    best = {.low = edges[i].first, .high = edges[i + 1].first - 1};
  }
  return best;
}

}  // namespace

BlockSizeRange LikelyBlockSizes(std::span<const IdCount> counts) {
  BlockSizeRange range;
  for (const IdCount& count : counts) {
    if (range.low * count.ids < count.prompt) range.low = CeilDiv(count.prompt, count.ids);
    if (range.high * (count.ids - 1) >= count.prompt) range.high = LargestBlockSize(count);
  }
  return range.low <= range.high ? range : MostPopularBlockSizes(counts);
}

std::optional<Tokens> ChooseBlockSize(BlockSizeRange range, std::optional<Tokens> usual) {
  if (usual && range.Holds(*usual)) return usual;
  if (range.low == range.high) return range.low;
  const auto power = static_cast<Tokens>(std::bit_ceil(static_cast<std::uint64_t>(range.low)));
  if (range.Holds(power) && !range.Holds(2 * power)) return power;
  return std::nullopt;
}

}  // namespace kvsim::internal
