#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <memory>
#include <vector>

#include "base/count.h"
#include "base/object_pool.h"
#include "cache/cache_observer.h"
#include "cache/eviction.h"
#include "cache/eviction_queue.h"
#include "cache/extent.h"
#include "cache/extent_list.h"
#include "cache/list_table.h"
#include "cache/path.h"

namespace kvsim::internal {

struct PoolShape {
  BlockCount capacity = 0;
  std::vector<TokenCount> block_sizes;  // by group
  TokenCount hash_lookahead = 0;        // the tokens after a block that its hash covers too
  // The capacity is only a guard against overflow, and nothing is ever evicted.
  bool unbounded = false;
};

// Blocks, and what the ledger counts in them.
struct Repeats {
  BlockCount blocks = 0;
  ByteCount slots = 0;    // slots and states
  ByteCount logical = 0;  // of those, the ones that every holder reads
};

// Who caches a block, and when. The last two are as in Extent.
struct Origin {
  std::int64_t created = 0;  // counts admissions
  std::int64_t owner = 0;
  std::int64_t plan = 0;
};

// Cached blocks that stand in the eviction queue only as so many entries of a log. Their extents
// may still be held after they were let go, or be there after they were evicted.
class LoggedBlocks {
 public:
  // Evicts up to `count` blocks from the oldest `entries`, and lowers that by those it uses up.
  // Returns how many are still to be evicted.
  virtual BlockCount Evict(std::int32_t& entries, BlockCount count) = 0;
  // Whether any extent that a look-up of the path could find is out of date, or may come to be.
  virtual bool Lags(const Path& path) const = 0;
  virtual void CatchUp(const Path& path) = 0;
  virtual void CatchUpAll() = 0;

 protected:
  ~LoggedBlocks() = default;
};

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
  BlockCount free() const { return free_; }
  BlockCount cached() const { return cached_; }
  BlockCount available() const { return free_ + cached_; }
  BlockCount held() const { return shape_.capacity - available(); }
  // The references of running requests to blocks, beyond the first to each.
  const Repeats& repeated() const { return repeated_; }
  // What each such reference to a block of the group adds. REQUIRES: there is none yet.
  void SetRepeat(int group, const Repeats& each) { repeat_of_[group] = each; }

  // Takes blocks without a hash: free ones first, then by eviction. REQUIRES: count <= available().
  void Take(BlockCount count) {
    const BlockCount evicted = std::max<BlockCount>(count - free_, 0);
    free_ += evicted - count;
    cached_ -= evicted;
    overdue_ += evicted;
    if (!can_wait_) EvictOverdue();
  }
  void Free(BlockCount count) { free_ += count; }
  // Frees `count` cached blocks.
  void Evict(BlockCount count) {
    cached_ -= count;
    free_ += count;
    overdue_ += count;
    EvictOverdue();
  }
  // An extent whose blocks are the next to be evicted; null if that is not yet known.
  const Extent* NextEvicted() const;
  // Has the block that a look-up finds at `position`, if nobody holds it, evicted before all that
  // were not demoted.
  void Demote(ExtentList& list, Position position);

  // Gives hashes to blocks that the caller holds. Those that duplicate others join `duplicates`.
  ExtentList& Store(ChainId chain, int group, Range range, const Origin& origin,
                    QueueLink& duplicates);
  // Adds a holder to the blocks that a look-up finds in `range`, which must all be present. It
  // becomes the owner of those that have none.
  void Hold(ExtentList& list, Range range, std::int64_t owner);
  // Lets go of a holder's blocks in `range`, last position first.
  void Release(ExtentList& list, Range range, const QueueLink& duplicates);
  // The same for a holder with no duplicates, where the blocks are left like those under them, so
  // that only the edge between two extents moves. Otherwise it does nothing, and returns false.
  [[nodiscard]] bool TryMoveEdge(ExtentList& list, Range range);
  // As Release, for blocks that were never written and have no other holder. They become free.
  void Discard(ExtentList& list, Range range, const QueueLink& duplicates);
  // Whether blocks that nobody will look up again need no hashes, since only their place in the
  // order of eviction matters.
  bool counts_unwanted() const { return !ranked_ && observers_.empty(); }
  // Lets go of such blocks, which the caller holds. They count as cached until they are evicted.
  void ReleaseUnwanted(BlockCount count);
  // Counts a holder as parked (+1), or as running again (-1).
  void Park(ExtentList& list, Range range, const QueueLink& duplicates, int change);

  // `log` must outlive the pool's last use. The three after this are for it alone.
  void SetLog(LoggedBlocks* log) { log_ = log; }
  // Counts held blocks as cached, for which the log has gained `entries`.
  void ReleaseLogged(std::int32_t entries, BlockCount blocks);
  // Takes the only holder off such blocks, and links their extents after `place`.
  void HandOver(ExtentList& list, Range range, const QueueLink& duplicates, QueueLink& place);
  // Takes the hashes from those of an extent below `end`, which the log has evicted.
  void RemoveBelow(Extent& extent, Position end);

  // Calls visit(chain, positions) for each chain that gives its hashes to some of `range`.
  template <typename Visit>
  void ForEachChain(const Path& path, int group, Range range, Visit visit) const {
    path.ForEachChain(range, shape_.block_sizes[group], shape_.hash_lookahead, visit);
  }
  // Brings the extents along a path up to date, and returns version().
  std::int64_t BeginLookup(const Path& path) const {
    EvictOverdue();
    if (log_ != nullptr) log_->CatchUp(path);
    return version_;
  }
  // REQUIRES: in a group with a log, BeginLookup has been called for a path with this chain.
  ExtentList* Find(ChainId chain, int group) const {
    EvictOverdue();
    return lists_.Find(chain, group);
  }
  template <typename Visit>
  void ForEachList(Visit visit) const {
    EvictOverdue();
    if (log_ != nullptr) log_->CatchUpAll();
    lists_.ForEach(visit);
  }

  // Counts changes that a look-up could notice. ChangedSince errs only towards true.
  std::int64_t version() const {
    EvictOverdue();
    return version_;
  }
  bool ChangedSince(std::int64_t version, const Path& path) const {
    EvictOverdue();
    const auto has_changed = [&](Path::Leg leg) { return changed_at_[Slot(leg.chain)] > version; };
    return std::ranges::any_of(path.legs(), has_changed) || (log_ != nullptr && log_->Lags(path));
  }

  // `observer` must outlive the pool's last change.
  void AddObserver(CacheObserver* observer) {
    EvictOverdue();
    can_wait_ = false;
    observers_.push_back(observer);
  }

 private:
  static constexpr std::size_t kChangeSlots = 1024;
  static std::size_t Slot(ChainId chain) { return static_cast<std::size_t>(chain) % kChangeSlots; }

  using Event = void (CacheObserver::*)(ChainId, int, Range);
  void Announce(Event event, const ExtentList& list, Range range);
  void NoteChange(const ExtentList& list) { changed_at_[Slot(list.chain)] = ++version_; }

  Extent* NewExtent(ExtentList& list, Range range, const Origin& origin, bool is_duplicate);
  template <typename Visit>
  void ForEachHeld(ExtentList& list, Range range, const QueueLink& duplicates, Visit visit);
  void AddRepeats(int group, BlockCount references);
  Extent* Split(Extent* extent, Position at);
  Extent* Cut(Extent* extent, Range range);
  bool TryMergeDown(ExtentList& list, std::size_t index);

  void EnqueueCount(ExtentList& mark, BlockCount count);
  void Enqueue(Extent* extent);
  void EnqueueRanked(Extent* extent);
  EvictionPolicy::Rank RankOf(const Extent& extent) const;
  bool HasExpiredRanks() const {
    return queue_.has_ranked() && policy_->HasExpired(queue_.highest_rank());
  }
  // Taking blocks only counts the evictions that it needs. Where the queue keeps its order and
  // nobody listens, they are carried out together, when the cache is next looked at.
  void EvictOverdue() const {
    if (overdue_ > 0) const_cast<Pool*>(this)->EvictFromQueue();
  }
  void EvictFromQueue();
  void RankExpiredAgain();
  void ShortenTop(Extent* extent, BlockCount count);
  void Remove(Extent* extent);
  void NoteLost(ExtentList& list, Range lost);
  void ReplaceByDuplicates(ExtentList& list, Range lost);

  PoolShape shape_;
  std::unique_ptr<EvictionPolicy> policy_;
  bool ranked_;
  EvictionPolicy::History history_;
  BlockCount free_;
  BlockCount cached_ = 0;
  BlockCount overdue_ = 0;  // taken, and still in the queue
  bool can_wait_;
  Repeats repeated_;
  std::vector<Repeats> repeat_of_;  // by group
  EvictionQueue queue_;
  ListTable lists_;
  // These two stay empty, and mark the extents that are only counts: of blocks, and of entries.
  ExtentList unwanted_;
  ExtentList logged_;
  LoggedBlocks* log_ = nullptr;
  ObjectPool<Extent> extents_;
  std::vector<CacheObserver*> observers_;
  std::int64_t version_ = 0;
  std::array<std::int64_t, kChangeSlots> changed_at_{};
};

}  // namespace kvsim::internal
