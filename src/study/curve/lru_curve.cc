#include <algorithm>
#include <cstddef>
#include <utility>

#include "cache/path.h"
#include "study/curve/hits.h"
#include "trace/arrivals.h"

namespace kvsim::internal {
namespace {

// The LRU stack, as the blocks that each turn was the last to use. A later request can take only a
// prefix from an earlier one, so what is left of a turn is one range of its path, with its first
// position on top. A Fenwick tree sums the ranges above a turn.
class TurnStack {
 public:
  explicit TurnStack(std::size_t turns) : first_(turns), sums_(turns + 1) {}

  Blocks total() const { return total_; }

  // The blocks that are newer than the one at `position` of `turn`.
  Blocks DepthOf(std::size_t turn, Position position) const {
    Blocks up_to_turn = 0;
    for (std::size_t i = turn + 1; i > 0; i &= i - 1) up_to_turn += sums_[i];
    return total_ - up_to_turn + position - first_[turn];
  }

  void Push(std::size_t turn, Blocks blocks) { Add(turn, blocks); }

  void TakePrefix(std::size_t turn, Blocks blocks) {
    first_[turn] += blocks;
    Add(turn, -blocks);
  }

 private:
  void Add(std::size_t turn, Blocks blocks) {
    total_ += blocks;
    for (std::size_t i = turn + 1; i < sums_.size(); i += i & -i) sums_[i] += blocks;
  }

  std::vector<Position> first_;
  std::vector<Blocks> sums_;
  Blocks total_ = 0;
};

// A turn that was the last to use a chain's positions below `end`, and above the next in the list.
struct LastUse {
  std::size_t turn;
  Position end;
};

}  // namespace

LruCurve::LruCurve(const Trace& trace, Tokens block_size) : block_size_(block_size) {
  TurnStack stack(trace.requests.size());
  std::vector<std::vector<LastUse>> last_uses(trace.chains.size());  // the lowest positions last
  std::vector<std::pair<std::size_t, Blocks>> taken;
  Path path;
  std::size_t turn = 0;
  for (const RequestId id : ArrivalOrder(trace)) {
    const Blocks blocks = trace.requests[id].prompt / block_size;
    path.Assign(trace, id, /*reuse_outputs=*/false);
    taken.clear();
    path.ForEachChain({0, blocks}, block_size, [&](ChainId chain, Range range) {
      if (IsPrivate(chain)) return;
      std::vector<LastUse>& uses = last_uses[chain];
      while (!uses.empty() && !range.empty()) {
        const LastUse use = uses.back();
        const Blocks count = std::min(use.end, range.end) - range.begin;
        reuses_.push_back({stack.DepthOf(use.turn, range.begin), count});
        taken.emplace_back(use.turn, count);
        range.begin += count;
        if (use.end <= range.end) uses.pop_back();
      }
      uses.push_back({turn, range.end});
    });
    for (const auto& [earlier, count] : taken) stack.TakePrefix(earlier, count);
    stack.Push(turn++, blocks);
  }
  distinct_blocks_ = stack.total();
}

Tokens LruCurve::HitTokens(Blocks capacity) const {
  Blocks hit = 0;
  for (const Reuse& reuse : reuses_)
    hit += std::clamp<Blocks>(capacity - reuse.depth, 0, reuse.count);
  return hit * block_size_;
}

Blocks LruCurve::CapacityFor(Tokens hit_tokens) const {
  Blocks low = 0;
  Blocks high = distinct_blocks_;
  while (low < high) {
    const Blocks middle = low + (high - low) / 2;
    if (HitTokens(middle) >= hit_tokens) {
      high = middle;
    } else {
      low = middle + 1;
    }
  }
  return low;
}

}  // namespace kvsim::internal
