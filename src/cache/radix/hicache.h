#pragma once

#include <cstdint>
#include <deque>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "base/count.h"
#include "cache/radix/radix_tree.h"
#include "kvsim/sglang_config.h"

namespace kvsim::internal {

// The size of each pool's twin on the host.
ByPool<std::int64_t> HostSlots(const SlotPools& pools, const HiCacheConfig& config);
ByteCount HostBytes(const SlotPools& pools, const HiCacheConfig& config);

// SGLang's host tier: which nodes are copied to host memory, what makes room there, and the locks
// that copies hold. Copies start in batches, and the caller says when each batch has ended.
class HiCache {
 public:
  HiCache(RadixTree& tree, const SlotPools& pools, const HiCacheConfig& config);

  bool writes_back() const { return policy_ == HiCacheWritePolicy::kWriteBack; }
  ByteCount resident_bytes() const;
  ByteCount stored_bytes() const { return stored_bytes_; }
  ByteCount loaded_bytes() const { return loaded_bytes_; }
  // Whether it has a window or a state that a copy of it would add.
  bool LacksParts(const RadixNode* node) const;

  // --- Writing through

  // A request has inserted the node, and the node's hits have been counted.
  void OnHit(RadixNode* node);
  // An insert has ended at a node that was there already.
  void OnInsertEnd(RadixNode* node);
  // Starts the copies that have been asked for, and returns their bytes if there are any.
  std::optional<ByteCount> StartWrites();
  void FinishOldestWrites();
  bool has_asked_writes() const { return !asked_.empty(); }

  // --- Writing back

  // Copies a node that is about to be evicted, and appends all that the copy covers to `covered`.
  // Returns false if the host has no room.
  bool WriteBack(RadixNode* node, std::vector<RadixNode*>& covered);
  // Copies an inner node whose window or state is about to be evicted.
  void WriteBackPart(RadixNode* node, PoolKind pool);
  // The bytes written back since the last call. Their slots are in use until the copies end.
  ByteCount TakeWrittenBack() { return std::exchange(written_back_, 0); }

  // --- Loading

  // The slots of the prefix that ends with `lock.node`, past `begin`, have been placed on the GPU.
  void AddLoad(const HostLock& lock, TokenCount begin, const ByPool<std::int64_t>& slots);
  std::optional<ByteCount> StartLoads();
  void FinishOldestLoads();

  // Calls visit(lock) for each that a copy holds on the GPU.
  template <typename Visit>
  void ForEachLock(Visit visit) const {
    for (const Copy& copy : asked_) visit(copy.lock);
    for (const Copies* copies : {&writes_, &loads_}) {
      for (const Copy& copy : copies->open) visit(copy.lock);
    }
  }

 private:
  struct Copy {
    RadixLock lock;
    TokenCount begin;  // it covers nothing before this
    HostLock host_lock;
  };
  // The copies in one direction, oldest first.
  struct Copies {
    std::deque<Copy> open;
    std::deque<std::size_t> batch_sizes;
    std::size_t unstarted = 0;
    ByteCount unstarted_bytes;

    std::optional<ByteCount> Start();
  };
  // What one node's copy to the host would take along.
  struct Backup {
    RadixNode* node = nullptr;
    RadixLock lock;
    ByPool<std::int64_t> slots{};
    std::vector<RadixNode*> windows;  // deepest first

    bool empty() const { return slots == ByPool<std::int64_t>{}; }
  };

  void Ask(RadixNode* node);
  std::vector<Backup> TakeAskedAncestorsFirst();
  void Describe(Backup& backup) const;
  void WriteBatch(std::vector<Backup>& batch);
  bool WriteThrough(std::span<Backup> backups);
  void Abandon(const Backup& backup);
  bool Store(std::span<Backup> backups);
  ByteCount BytesOf(const ByPool<std::int64_t>& slots) const;
  template <typename Node>
  std::vector<Node*> UnwrittenWindow(Node* node) const;

  // These free at least `slots`, as far as they can.
  void EvictFull(std::int64_t slots);
  void EvictDuplicates(std::int64_t target);
  void EvictParts(PoolKind pool, std::int64_t slots);

  RadixTree& tree_;
  const HiCacheWritePolicy policy_;
  const ByPool<Bytes> slot_bytes_;
  std::vector<Copy> asked_;
  Copies writes_;
  Copies loads_;
  ByteCount written_back_;
  ByteCount stored_bytes_;
  ByteCount loaded_bytes_;
};

}  // namespace kvsim::internal
