#include "cache/pool.h"

#include <algorithm>
#include <utility>

#include "base/fail.h"

namespace kvsim::internal {
namespace {

// The last blocks of an extent, from `begin` on, which either all copy older blocks or all do not.
struct TopPart {
  Position begin = 0;
  bool is_copy = false;
};

TopPart TopPartOf(const Extent& extent) {
  TopPart part;
  for (const Extent* older = extent.shelf->first; older != &extent; older = older->next) {
    if (older->end < extent.end) {
      part.begin = std::max<Position>(part.begin, older->end);
    } else if (older->begin < extent.end) {
      return {older->begin, true};
    }
  }
  return part;
}

}  // namespace

Pool::Pool(PoolShape shape, std::unique_ptr<EvictionPolicy> policy)
    : shape_(std::move(shape)),
      policy_(std::move(policy)),
      ranked_(shape_.whole_leaves || !policy_->IsUniform()),
      free_(shape_.capacity) {}

const Extent* Pool::NextEvicted() const {
  return queue_.empty() || HasExpiredRanks() ? nullptr : queue_.first();
}

void Pool::Evict(Blocks count) {
  if (shape_.unbounded) Fail("the unbounded pool passed 64 PiB; give the pool a size");
  while (HasExpiredRanks()) {
    Extent* expired = queue_.first_of_last_key();
    queue_.Remove(expired);
    EnqueueRanked(expired);
  }
  Blocks evicted = 0;
  while (evicted < count) {
    Extent* oldest = queue_.first();
    NoteNames(*oldest);
    if (shape_.whole_leaves) {
      evicted += EvictLeaf(oldest);
    } else if (oldest->size() > count - evicted) {
      oldest->end -= static_cast<std::int32_t>(count - evicted);
      evicted = count;
    } else {
      evicted += oldest->size();
      queue_.Remove(oldest);
      Destroy(oldest);
    }
  }
  cached_ -= evicted;
  free_ += evicted;
}

Blocks Pool::EvictLeaf(Extent* leaf) {
  queue_.Remove(leaf);
  Blocks evicted = 0;
  do {
    Extent* parent = leaf->parent;
    evicted += leaf->size();
    NoteNames(*leaf);
    Destroy(leaf);
    leaf = parent;
  } while (leaf != nullptr && leaf->fused);
  if (leaf != nullptr && --leaf->children == 0 && leaf->holders == 0) Enqueue(leaf);
  return evicted;
}

Extent* Pool::Name(ChainId chain, int group, Range range, std::int64_t created, Extent* below) {
  const bool same_chain = below != nullptr && below->shelf->chain == chain;
  // Growing any other extent would give its new blocks a false history or place in the order.
  if (same_chain && !shape_.whole_leaves && below->end == range.begin && below->next == nullptr &&
      below->uses == 1) {
    below->end = static_cast<std::int32_t>(range.end);
    NoteNames(*below);
    return below;
  }
  Shelf* shelf = same_chain ? below->shelf : OpenShelf(chain, group);
  Extent* extent = extents_.Get();
  *extent = {.shelf = shelf,
             .prev = shelf->last,
             .begin = static_cast<std::int32_t>(range.begin),
             .end = static_cast<std::int32_t>(range.end),
             .holders = 1,
             .uses = 1,
             .created = created};
  (shelf->last != nullptr ? shelf->last->next : shelf->first) = extent;
  shelf->last = extent;
  NoteNames(*extent);
  if (shape_.whole_leaves) {
    extent->last_access = version_;
    extent->parent = below;
    if (below != nullptr) ++below->children;
  }
  return extent;
}

Extent* Pool::Hold(Extent* extent, Range range) {
  if (extent->begin < range.begin) Split(extent, range.begin);
  if (range.end < extent->end) extent = Split(extent, range.end);
  if (extent->holders++ == 0) {
    cached_ -= extent->size();
    if (EvictionQueue::Contains(*extent)) queue_.Remove(extent);
    NoteChange(*extent);
  }
  if (shape_.whole_leaves) extent->last_access = ++version_;
  return extent;
}

void Pool::Enqueue(Extent* extent) {
  if (shape_.unbounded && !shape_.whole_leaves && IsPrivate(extent->shelf->chain)) {
    Destroy(extent);  // with no preemption to come nobody can hit it, so its count is enough
  } else if (ranked_) {
    EnqueueRanked(extent);
  } else {
    EnqueueAt(extent, {});
  }
}

// Neighbours that are released together become one again. Otherwise windows that slide over a
// popular prefix would leave it in single blocks.
inline void Pool::EnqueueAt(Extent* extent, EvictionQueue::Key key) {
  Extent* upper = extent->next;
  if (upper != nullptr && queue_.IsNewest(*upper, key) && upper->begin == extent->end &&
      (!ranked_ || (!shape_.whole_leaves && upper->uses == extent->uses &&
                    upper->created == extent->created))) {
    upper->begin = extent->begin;
    Destroy(extent);
  } else {
    queue_.Add(extent, key);
  }
}

void Pool::EnqueueRanked(Extent* extent) {
  const Tokens block_size = shape_.block_sizes[extent->shelf->group];
  while (extent != nullptr) {
    // A leaf goes whole, so it is worth as much as its first block.
    const Position last = shape_.whole_leaves ? extent->begin + 1 : extent->end;
    const TopPart top = policy_->SeesCopies() ? TopPartOf(*extent) : TopPart{};
    const EvictionPolicy::Rank rank =
        policy_->RankOf({.chain = extent->shelf->chain,
                         .first_end = (extent->begin + 1) * block_size,
                         .last_end = last * block_size,
                         .uses = extent->uses,
                         .created = extent->created,
                         .is_copy = top.is_copy});
    const Position from = std::max(rank.above / block_size, top.begin);
    Extent* rest = from > extent->begin ? Split(extent, from) : nullptr;
    EnqueueAt(extent, {rank.value, extent->last_access});
    extent = rest;
  }
}

Extent* Pool::Split(Extent* extent, Position at) {
  Extent* lower = extents_.Get();
  *lower = *extent;
  lower->end = extent->begin = static_cast<std::int32_t>(at);
  lower->next = extent;
  (lower->prev != nullptr ? lower->prev->next : lower->shelf->first) = lower;
  extent->prev = lower;
  if (shape_.whole_leaves) {
    lower->older = lower->newer = nullptr;
    lower->children = 1;
    lower->fused = false;
    extent->parent = lower;
  } else if (EvictionQueue::Contains(*extent)) {
    EvictionQueue::AddAfter(extent, lower);  // a table is released from the top
  }
  NoteChange(*extent);
  return lower;
}

void Pool::Journal(const Extent& extent) {
  const Shelf& shelf = *extent.shelf;
  const Tokens above = extent.begin * shape_.block_sizes[shelf.group];
  if (journal_->empty() || journal_->back().chain != shelf.chain ||
      journal_->back().above > above) {
    journal_->push_back({shelf.chain, above});
  }
}

Shelf* Pool::OpenShelf(ChainId chain, int group) {
  Shelf*& shelf = shelves_[ShelfKey(chain, group)];
  if (shelf == nullptr) {
    shelf = spare_shelves_.Get();
    *shelf = {.chain = chain, .group = group};
  }
  return shelf;
}

inline void Pool::Destroy(Extent* extent) {
  Shelf* shelf = extent->shelf;
  (extent->prev != nullptr ? extent->prev->next : shelf->first) = extent->next;
  (extent->next != nullptr ? extent->next->prev : shelf->last) = extent->prev;
  extents_.Put(extent);
  if (shelf->first == nullptr) {
    shelves_.erase(ShelfKey(shelf->chain, shelf->group));
    spare_shelves_.Put(shelf);
  }
}

}  // namespace kvsim::internal
