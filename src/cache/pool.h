#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <memory>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "cache/eviction.h"
#include "cache/eviction_queue.h"
#include "cache/extent.h"
#include "cache/path.h"
#include "cache/recycler.h"

namespace kvsim::internal {

struct PoolShape {
  Blocks capacity = 0;
  std::vector<Tokens> block_sizes;  // by group
  // The capacity is only a guard against overflow, and nothing is ever evicted.
  bool unbounded = false;
  // Extents form a tree without duplicates, and only whole leaves are evicted.
  bool whole_leaves = false;
};

// A pool of blocks. A block is held, cached (named, with no holder) or free. Unnamed blocks are
// only a count. After every call: held + cached + free == capacity.
class Pool {
 public:
  Pool(PoolShape shape, std::unique_ptr<EvictionPolicy> policy);

  const PoolShape& shape() const { return shape_; }
  EvictionPolicy& policy() { return *policy_; }
  Blocks free() const { return free_; }
  Blocks cached() const { return cached_; }
  Blocks available() const { return free_ + cached_; }
  Blocks held() const { return shape_.capacity - available(); }

  // Takes unnamed blocks: free ones first, then by eviction. REQUIRES: count <= available().
  void Take(Blocks count) {
    if (count > free_) Evict(count - free_);
    free_ -= count;
  }
  void Free(Blocks count) { free_ += count; }
  // Frees `count` cached blocks, or more to end with a whole leaf. REQUIRES: 0 < count <= cached().
  void Evict(Blocks count);
  // The extent that loses its last block at the next eviction; null if that is not yet known.
  const Extent* NextEvicted() const;

  // Names unnamed blocks that the caller holds. `below` is the extent that it holds just under
  // them, if any; where possible that one grows, and is returned.
  Extent* Name(ChainId chain, int group, Range range, std::int64_t created, Extent* below);
  // Adds a holder to part of an extent, and returns the extent that is exactly that part.
  Extent* Hold(Extent* extent, Range range);
  void Release(Extent* extent) {
    if (--extent->holders > 0) return;
    cached_ += extent->size();
    NoteChange(*extent);
    if (extent->children == 0) Enqueue(extent);
  }
  // Returns the part under `at` as a new extent, just before `extent` on its shelf. The upper part
  // keeps its identity, so that tables that point to it stay valid.
  Extent* Split(Extent* extent, Position at);

  const Shelf* Find(ChainId chain, int group) const {
    const auto found = shelves_.find(ShelfKey(chain, group));
    return found == shelves_.end() ? nullptr : found->second;
  }
  template <typename Visit>
  void ForEachShelf(Visit visit) const {
    for (const auto& [key, shelf] : shelves_) visit(*shelf);
  }

  // Counts changes that a look-up could notice. ChangedSince errs only towards true.
  std::int64_t version() const { return version_; }
  bool ChangedSince(std::int64_t version, const Path& path) const {
    return std::ranges::any_of(
        path.legs(), [&](Path::Leg leg) { return changed_at_[Slot(leg.chain)] > version; });
  }

  // From now on, adds to `journal` wherever names are gained or lost.
  void KeepJournal(std::vector<Renaming>* journal) { journal_ = journal; }

 private:
  static constexpr std::size_t kChangeSlots = 1024;
  static std::size_t Slot(ChainId chain) { return static_cast<std::size_t>(chain) % kChangeSlots; }
  static std::uint64_t ShelfKey(ChainId chain, int group) {
    return std::uint64_t{static_cast<std::uint32_t>(chain)} << 32 | static_cast<unsigned>(group);
  }

  void NoteChange(const Extent& extent) { changed_at_[Slot(extent.shelf->chain)] = ++version_; }
  bool HasExpiredRanks() const { return ranked_ && policy_->HasExpired(queue_.last_key().first); }
  void NoteNames(const Extent& extent) {
    NoteChange(extent);
    if (journal_ != nullptr) [[unlikely]]
      Journal(extent);
  }
  void Journal(const Extent& extent);
  Shelf* OpenShelf(ChainId chain, int group);
  void Enqueue(Extent* extent);
  void EnqueueRanked(Extent* extent);
  void EnqueueAt(Extent* extent, EvictionQueue::Key key);
  Blocks EvictLeaf(Extent* leaf);
  void Destroy(Extent* extent);

  PoolShape shape_;
  std::unique_ptr<EvictionPolicy> policy_;
  bool ranked_;
  Blocks free_;
  Blocks cached_ = 0;
  EvictionQueue queue_;
  absl::flat_hash_map<std::uint64_t, Shelf*> shelves_;
  Recycler<Extent> extents_;
  Recycler<Shelf> spare_shelves_;
  std::vector<Renaming>* journal_ = nullptr;
  std::int64_t version_ = 0;
  std::array<std::int64_t, kChangeSlots> changed_at_{};
};

}  // namespace kvsim::internal
