#pragma once

#include <cstdint>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "base/count.h"
#include "base/object_pool.h"
#include "cache/eviction.h"
#include "cache/radix/radix_node.h"
#include "cache/radix/token_path.h"
#include "kvsim/sglang_config.h"
#include "kvsim/trace.h"

namespace kvsim::internal {

// One pool's slots. Those that are neither free nor in the tree belong to requests.
struct SlotCounts {
  std::int64_t capacity = 0;
  std::int64_t free = 0;
  std::int64_t in_tree = 0;
  std::int64_t locked = 0;  // of those in the tree
  std::int64_t host_capacity = 0;
  std::int64_t host_free = 0;

  std::int64_t evictable() const { return in_tree - locked; }
  std::int64_t available() const { return free + evictable(); }
  std::int64_t allocated() const { return capacity - available(); }
};

// Keeps a prefix from eviction: all its full slots, the window before its end, and its last state.
struct RadixLock {
  RadixNode* node = nullptr;      // null if nothing is locked
  RadixNode* gpu_node = nullptr;  // the deepest of the prefix that was on the GPU
  TokenCount window_begin;
  TokenCount window_tokens;  // from there on, those that have window slots
};

// Keeps a node and the window before its end on the host.
struct HostLock {
  RadixNode* node = nullptr;
  TokenCount begin;
  TokenCount window_begin;
};

// The shape of SGLang's tree (UnifiedTreeCore), where each node's slots are, and who has locked
// them. What to insert and what to evict is for its callers to decide.
//
// The nodes on the GPU form a tree of their own from the root, and every other node is on the host.
class RadixTree {
 public:
  // How far a path follows the tree. It may end inside `node`.
  struct Reach {
    RadixNode* node;
    TokenCount tokens;
  };

  RadixTree(const Trace& trace, TokenRules rules, const SlotPools& pools,
            const EvictionPolicy& eviction);

  RadixNode* root() { return &root_; }
  TokenRules token_rules() const { return rules_; }
  TokenCount page_size() const { return page_size_; }
  TokenCount window() const { return window_; }
  bool Uses(PoolKind pool) const { return uses_[pool]; }
  SlotCounts& slots(PoolKind pool) { return slots_[pool]; }
  const SlotCounts& slots(PoolKind pool) const { return slots_[pool]; }

  // --- Shape

  // REQUIRES: `limit` is whole pages.
  Reach Find(const TokenPath& path, TokenCount limit);
  Reach Find(const Path& prompt, TokenCount limit);
  // Cuts a node in two, and returns the first part. Both count as just used.
  RadixNode* Split(RadixNode* node, TokenCount at);
  // A node with full slots on the GPU, which the caller has taken.
  RadixNode* AddLeaf(RadixNode* parent, const TokenPath& path, TokenCount end);
  // Frees all its slots. REQUIRES: it has no children and no locks.
  void Delete(RadixNode* leaf);
  // The nodes above `node` that have a state on either side, from the root down.
  static std::vector<RadixNode*> StatesAbove(const RadixNode* node);

  // In no order.
  template <typename Visit>
  void ForEachNode(Visit visit) const {
    for (const auto& [key, strand] : strands_) {
      for (const RadixNode* node : strand->nodes) visit(*node);
    }
  }

  // --- Slots. The caller has taken those that it places; those that are dropped become free.

  void PlaceOnGpu(RadixNode* node, PoolKind pool);
  static void PlaceOnHost(RadixNode* node, PoolKind pool);
  // These do nothing if it has none. Its full slots take its others along from the GPU.
  void DropFromGpu(RadixNode* node, PoolKind pool);
  void DropFromHost(RadixNode* node, PoolKind pool);
  // From now on its parent may be chosen for eviction, as if this leaf had left the GPU.
  void BeginWriteBack(RadixNode* leaf);

  // --- Locks

  RadixLock Lock(RadixNode* node);
  void Relock(const RadixLock& lock) { ChangeLocks(lock, 1); }
  void Unlock(const RadixLock& lock) { ChangeLocks(lock, -1); }
  HostLock LockOnHost(RadixNode* node);
  void UnlockOnHost(const HostLock& lock);

  // --- The order of eviction

  // The prefix that ends with `node`, and the window before its end, have just been used.
  void Touch(RadixNode* node);
  // Its hits have changed.
  void Rerank(RadixNode* node) { UpdateLeaf(node); }
  // The unlocked leaf to evict first, or null.
  RadixNode* FirstLeaf(bool on_host);
  std::vector<RadixNode*> HostLeaves() const { return host_leaves_.Nodes(); }
  bool IsGpuLeaf(const RadixNode* node) const { return node->heap == &gpu_leaves_; }
  bool IsHostLeaf(const RadixNode* node) const { return node->heap == &host_leaves_; }
  // The nodes with window slots, or with a state, on the GPU; and those with them on the host only.
  NodeList& gpu_lru(PoolKind pool) { return pool == kWindowPool ? gpu_windows_ : gpu_states_; }
  NodeList& host_lru(PoolKind pool) { return pool == kWindowPool ? host_windows_ : host_states_; }
  // The nodes whose full slots are on both sides, and some that no longer are.
  NodeList& duplicates() { return duplicates_; }
  void TrackDuplicate(RadixNode* node);

  std::int64_t NewMark() { return ++clock_; }

 private:
  template <typename RunAt, typename Common>
  Reach FindAlong(TokenCount limit, RunAt run_at, Common common);
  const TokenPath& PathThrough(const RadixNode* node);
  Strand* StrandOf(TokenKey key);
  void SplitStrand(RadixNode* upper, RadixNode* lower, TokenKey lower_key);
  void SplitWindow(RadixNode* upper, RadixNode* lower);
  void LeaveParent(RadixNode* node);
  static void TrackState(RadixNode* node);
  TokenCount WindowBegin(const RadixNode* node) const;
  void ChangeLocks(const RadixLock& lock, int change);
  void ChangeFullLocks(RadixNode* node, int change);
  void ChangePartLocks(RadixNode* node, PoolKind pool, int change);
  void ChangeHostLocks(const HostLock& lock, int change);
  void UpdateLeaf(RadixNode* node);
  std::int64_t RankOf(const RadixNode* node);

  const Trace& trace_;
  const TokenRules rules_;
  const TokenCount page_size_;
  const TokenCount window_;
  const ByPool<bool> uses_;
  const EvictionPolicy& eviction_;
  const bool ranks_;
  ByPool<SlotCounts> slots_;

  RadixNode root_;
  ObjectPool<RadixNode> spare_nodes_;
  ObjectPool<Strand> spare_strands_;
  absl::flat_hash_map<TokenKey, Strand*> strands_;
  TokenPath scratch_;

  std::int64_t clock_ = 0;
  std::int64_t highest_rank_ = -kNever;
  LeafHeap gpu_leaves_;
  LeafHeap host_leaves_;
  NodeList gpu_windows_{kWindowPool};
  NodeList host_windows_{kWindowPool};
  NodeList gpu_states_{kStatePool};
  NodeList host_states_{kStatePool};
  NodeList duplicates_{kFullPool};
};

// The tokens that are left of `tokens` in whole pages.
inline TokenCount WholePages(TokenCount tokens, TokenCount page_size) {
  return page_size == 1 ? tokens : tokens - tokens % page_size;
}
// And the slots that they take.
inline TokenCount PagedSlots(TokenCount tokens, TokenCount page_size) {
  return WholePages(tokens + page_size - 1, page_size);
}

}  // namespace kvsim::internal
