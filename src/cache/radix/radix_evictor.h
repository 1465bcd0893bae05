#pragma once

#include <cstdint>
#include <vector>

#include "cache/radix/hicache.h"
#include "cache/radix/radix_tree.h"

namespace kvsim::internal {

// Makes room on the GPU (UnifiedRadixCache.evict_for_alloc). Nodes go whole, so it often frees more
// than is asked. Full slots go by leaves; windows and states by an LRU of their own, from any node.
class RadixEvictor {
 public:
  // `hicache` may be null.
  RadixEvictor(RadixTree& tree, HiCache* hicache) : tree_(tree), hicache_(hicache) {}

  // Evicts until the pool has that many free slots, and returns whether it then does.
  bool MakeRoom(PoolKind pool, std::int64_t slots) {
    if (tree_.slots(pool).free >= slots) return true;
    Evict(pool, slots);
    return tree_.slots(pool).free >= slots;
  }
  // The slots that the pool has lost because it was itself short of room.
  std::int64_t evicted(PoolKind pool) const { return evicted_[pool]; }

 private:
  bool writes_back() const { return hicache_ != nullptr && hicache_->writes_back(); }
  void Evict(PoolKind pool, std::int64_t slots);
  void EvictLeaves(std::int64_t slots);
  void EvictParts(PoolKind pool, std::int64_t slots);
  void EvictLeaf(RadixNode* leaf);
  void WriteLeafBack(RadixNode* leaf);
  void FinishWriteBacks();
  void DeleteWithDescendants(RadixNode* leaf);

  RadixTree& tree_;
  HiCache* hicache_;
  ByPool<std::int64_t> evicted_{};
  // Leaves are written back in batches, and leave the GPU when their batch ends.
  std::vector<RadixNode*> leaving_;
  std::vector<RadixNode*> covered_;
  TokenCount leaving_tokens_;
};

}  // namespace kvsim::internal
