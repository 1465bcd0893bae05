#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <memory>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "cache/cache_observer.h"
#include "cache/eviction.h"
#include "cache/eviction_queue.h"
#include "cache/extent.h"
#include "cache/path.h"
#include "cache/recycler.h"
#include "cache/shelf.h"

namespace kvsim::internal {

struct PoolShape {
  Blocks capacity = 0;
  std::vector<Tokens> block_sizes;  // by group
  Tokens hash_lookahead = 0;        // the tokens after a block that its hash covers too
  // The capacity is only a guard against overflow, and nothing is ever evicted.
  bool unbounded = false;
  // Extents form a tree without duplicates, and only whole leaves are evicted.
  bool whole_leaves = false;
};

// Who caches a block, and when. The last two are as in Extent.
struct Origin {
  std::int64_t created = 0;  // counts admissions
  std::int64_t owner = 0;
  std::int64_t plan = 0;
};

// Whether holding a block counts as a use of it, for eviction policies that count.
enum class Use : bool { kNo, kYes };

// A pool of blocks. A block is held, cached (hashed, with no holder) or free. Blocks without a hash
// are only a count. After every call: held + cached + free == capacity.
//
// Holders refer to blocks by position and not by extent, so extents can split and merge freely. The
// exception is a holder's own duplicates, which it keeps in a list, highest position first.
class Pool {
 public:
  Pool(PoolShape shape, std::unique_ptr<EvictionPolicy> policy);

  const PoolShape& shape() const { return shape_; }
  EvictionPolicy& policy() { return *policy_; }
  Blocks free() const { return free_; }
  Blocks cached() const { return cached_; }
  Blocks available() const { return free_ + cached_; }
  Blocks held() const { return shape_.capacity - available(); }
  // The references of running requests to a group's blocks, beyond the first to each.
  Blocks repeated(int group) const { return repeated_[group]; }

  // Takes blocks without a hash: free ones first, then by eviction. REQUIRES: count <= available().
  void Take(Blocks count) {
    if (count > free_) Evict(count - free_);
    free_ -= count;
  }
  void Free(Blocks count) { free_ += count; }
  // Frees `count` cached blocks, or more to end with a whole leaf.
  void Evict(Blocks count);
  // An extent whose blocks are the next to be evicted; null if that is not yet known.
  const Extent* NextEvicted() const;
  // Has the block that a look-up finds at `position`, if nobody holds it, evicted before all that
  // were not demoted.
  void Demote(Shelf& shelf, Position position);

  // Gives hashes to blocks that the caller holds. Those that duplicate others join `duplicates`.
  Shelf& Name(ChainId chain, int group, Range range, const Origin& origin, QueueLink& duplicates);
  // Adds a holder to the blocks that a look-up finds in `range`, which must all be present. It
  // becomes the owner of those that have none.
  void Hold(Shelf& shelf, Range range, std::int64_t owner, Use use);
  // Lets go of a holder's blocks in `range`, last position first.
  void Release(Shelf& shelf, Range range, const QueueLink& duplicates);
  // The same for blocks that were never written and have no other holder. They become free.
  void Discard(Shelf& shelf, Range range, const QueueLink& duplicates);
  // Counts a holder as parked (+1), or as running again (-1).
  void Park(Shelf& shelf, Range range, const QueueLink& duplicates, int change);

  // Calls visit(chain, positions) for each chain that gives its hashes to some of `range`.
  template <typename Visit>
  void ForEachChain(const Path& path, int group, Range range, Visit visit) const {
    path.ForEachChain(range, shape_.block_sizes[group], shape_.hash_lookahead, visit);
  }
  Shelf* Find(ChainId chain, int group) const {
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

  // `observer` must outlive the pool's last change.
  void AddObserver(CacheObserver* observer) { observers_.push_back(observer); }
  // From now on, adds to `journal` wherever names are gained or lost.
  void KeepJournal(std::vector<Renaming>* journal) { journal_ = journal; }

 private:
  static constexpr std::size_t kChangeSlots = 1024;
  static std::size_t Slot(ChainId chain) { return static_cast<std::size_t>(chain) % kChangeSlots; }
  static std::uint64_t ShelfKey(ChainId chain, int group) {
    return std::uint64_t{static_cast<std::uint32_t>(chain)} << 32 | static_cast<unsigned>(group);
  }

  using Event = void (CacheObserver::*)(ChainId, int, Range);
  void Announce(Event event, const Shelf& shelf, Range range);
  void NoteChange(const Shelf& shelf) { changed_at_[Slot(shelf.chain)] = ++version_; }

  Shelf& OpenShelf(ChainId chain, int group);
  Extent* NewExtent(Shelf& shelf, Range range, const Origin& origin, bool is_duplicate);
  template <typename Visit>
  void ForEachHeld(Shelf& shelf, Range range, const QueueLink& duplicates, Visit visit);
  void ChangeHolders(Extent& extent, int holders, int parked);
  Extent* Split(Extent* extent, Position at);
  Extent* Cut(Extent* extent, Range range);
  void TryMergeDown(Shelf& shelf, std::size_t index);

  void Enqueue(Extent* extent);
  void EnqueueRanked(Extent* extent);
  EvictionPolicy::Rank RankOf(const Extent& extent) const;
  bool HasExpiredRanks() const {
    return queue_.has_ranked() && policy_->HasExpired(queue_.highest_rank());
  }
  void EvictTop(Extent* extent, Blocks count);
  Blocks EvictLeaf(Extent* leaf);
  void ReplaceByDuplicates(Shelf& shelf, Range lost);

  PoolShape shape_;
  std::unique_ptr<EvictionPolicy> policy_;
  bool ranked_;
  EvictionPolicy::History history_;
  Blocks free_;
  Blocks cached_ = 0;
  std::vector<Blocks> repeated_;
  EvictionQueue queue_;
  absl::flat_hash_map<std::uint64_t, Shelf*> shelves_;
  Recycler<Extent> extents_;
  Recycler<Shelf> spare_shelves_;
  std::vector<CacheObserver*> observers_;
  std::vector<Renaming>* journal_ = nullptr;
  std::int64_t version_ = 0;
  std::array<std::int64_t, kChangeSlots> changed_at_{};
};

}  // namespace kvsim::internal
