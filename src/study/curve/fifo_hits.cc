#include <algorithm>
#include <deque>
#include <tuple>

#include "cache/path.h"
#include "study/curve/hits.h"
#include "study/curve/position_sets.h"
#include "trace/arrivals.h"

namespace kvsim::internal {
namespace {

// FIFO evicts the head of a long session before its tail, and later turns compute it again, so
// blocks of one age end up scattered along the session. A Pool would visit each scrap at each turn.
// Here all that a request adds to a chain is one set.
class FifoCache {
 public:
  FifoCache(const Trace& trace, Tokens block_size, Position longest)
      : block_size_(block_size), sets_(longest), absent_(trace.chains.size(), sets_.All()) {}

  // As BlockStore::Insert.
  Blocks Insert(const Path& path, Blocks blocks) {
    const auto older = std::ssize(queue_);
    Blocks hit = blocks;
    path.ForEachChain({0, blocks}, block_size_, [&](ChainId chain, Range range) {
      PositionSets::Set added = {.size = static_cast<std::int32_t>(range.end - range.begin)};
      if (!IsPrivate(chain)) {
        std::tie(added, absent_[chain]) = sets_.Split(absent_[chain], added.size);
      }
      if (added.size == 0) return;
      hit = std::min(hit, range.begin + added.first);
      queue_.push_back({chain, added});
      size_ += added.size;
    });
    std::reverse(queue_.begin() + older, queue_.end());
    return hit;
  }

  void Trim(Blocks capacity) {
    while (size_ > capacity) {
      auto& [chain, blocks] = queue_.front();
      const Blocks kept = std::max<Blocks>(blocks.size - (size_ - capacity), 0);
      const auto [rest, evicted] = sets_.Split(blocks, sets_.Select(blocks, kept));
      if (!IsPrivate(chain)) absent_[chain] = sets_.Unite(absent_[chain], evicted);
      size_ -= evicted.size;
      blocks = rest;
      if (kept == 0) queue_.pop_front();
    }
  }

 private:
  // Positions count from the chain's first block.
  struct Added {
    ChainId chain;
    PositionSets::Set blocks;
  };

  Tokens block_size_;
  PositionSets sets_;
  std::vector<PositionSets::Set> absent_;  // by chain
  std::deque<Added> queue_;                // in order of eviction; each goes from its last block
  Blocks size_ = 0;
};

}  // namespace

Tokens FifoHits(const Trace& trace, Tokens block_size, Blocks capacity) {
  Tokens longest = 0;
  for (const Request& request : trace.requests) longest = std::max<Tokens>(longest, request.prompt);
  FifoCache cache(trace, block_size, longest / block_size);
  Path path;
  Blocks hit = 0;
  for (const RequestId id : ArrivalOrder(trace)) {
    path.Assign(trace, id, /*reuse_outputs=*/false);
    hit += cache.Insert(path, trace.requests[id].prompt / block_size);
    cache.Trim(capacity);
  }
  return hit * block_size;
}

}  // namespace kvsim::internal
