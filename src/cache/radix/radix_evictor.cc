#include "cache/radix/radix_evictor.h"

#include <algorithm>
#include <utility>

namespace kvsim::internal {

void RadixEvictor::Evict(PoolKind pool, std::int64_t slots) {
  const std::int64_t free = tree_.slots(pool).free;
  (pool == kFullPool ? EvictLeaves(slots) : EvictParts(pool, slots));
  evicted_[pool] += tree_.slots(pool).free - free;
}

void RadixEvictor::EvictLeaves(std::int64_t slots) {
  const std::int64_t& free = tree_.slots(kFullPool).free;
  while (free + leaving_tokens_ < slots) {
    RadixNode* leaf = tree_.FirstLeaf(/*on_host=*/false);
    if (leaf == nullptr) break;
    EvictLeaf(leaf);
  }
  FinishWriteBacks();
}

void RadixEvictor::EvictParts(PoolKind pool, std::int64_t slots) {
  const NodeList& lru = tree_.gpu_lru(pool);
  for (RadixNode* next = lru.oldest(); next != nullptr && tree_.slots(pool).free < slots;) {
    RadixNode* node = std::exchange(next, lru.NewerThan(next));
    if (node->parts[pool].locks > 0) continue;
    if (tree_.IsGpuLeaf(node)) {
      EvictLeaf(node);
      FinishWriteBacks();
      continue;
    }
    if (writes_back()) hicache_->WriteBackPart(node, pool);
    tree_.DropFromGpu(node, pool);
    if (pool == kWindowPool) tree_.DropFromGpu(node, kStatePool);
  }
}

void RadixEvictor::EvictLeaf(RadixNode* leaf) {
  if (writes_back()) {
    WriteLeafBack(leaf);
    return;
  }
  if (leaf->on_host()) {
    tree_.DropFromGpu(leaf, kFullPool);
    return;
  }
  tree_.Delete(leaf);
}

// UnifiedRadixCache._evict_device_walk.
void RadixEvictor::WriteLeafBack(RadixNode* leaf) {
  const auto needs_copy = [&] { return !leaf->on_host() || hicache_->LacksParts(leaf); };
  if (leaf->on_host() && needs_copy() && std::ranges::count(covered_, leaf) > 0) FinishWriteBacks();
  bool is_written = !needs_copy() || hicache_->WriteBack(leaf, covered_);
  if (!is_written && !leaving_.empty()) {
    FinishWriteBacks();  // which makes those leaves evictable from the host
    is_written = hicache_->WriteBack(leaf, covered_);
  }
  if (is_written && (!leaving_.empty() || !covered_.empty())) {
    tree_.BeginWriteBack(leaf);
    leaving_.push_back(leaf);
    leaving_tokens_ += leaf->size();
  } else if (leaf->on_host()) {
    tree_.DropFromGpu(leaf, kFullPool);
  } else {
    DeleteWithDescendants(leaf);
  }
}

void RadixEvictor::FinishWriteBacks() {
  for (RadixNode* leaf : leaving_) tree_.DropFromGpu(leaf, kFullPool);
  leaving_.clear();
  covered_.clear();
  leaving_tokens_ = 0;
}

// What lies below a leaf of the GPU is on the host only, and is of no use without it.
void RadixEvictor::DeleteWithDescendants(RadixNode* leaf) {
  if (leaf->children > 0) {
    for (RadixNode* node : tree_.HostLeaves()) {
      const RadixNode* top = node;
      while (!top->on_gpu()) top = top->parent;
      while (top == leaf && node != leaf && node->children == 0) {
        tree_.Delete(std::exchange(node, node->parent));
      }
    }
  }
  tree_.Delete(leaf);
}

}  // namespace kvsim::internal
