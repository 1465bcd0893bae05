#include "cache/pool.h"

#include <algorithm>
#include <cassert>
#include <utility>

#include "base/fail.h"

namespace kvsim::internal {
namespace {

using History = EvictionPolicy::History;

// Calls visit(gap) for each part of `range` that a look-up does not find. It may fill the gap.
template <typename Visit>
void ForEachGap(const ExtentList& list, Range range, Visit visit) {
  while (!range.empty()) {
    const Range present = list.FirstPresent(range);
    if (present.begin > range.begin) visit(Range{range.begin, present.begin});
    range.begin = present.end;
  }
}

// Whether nothing but their holders and scores tells the blocks of two extents apart.
bool AreAlike(const Extent& a, const Extent& b) {
  return a.parked == b.parked && a.owner == b.owner && a.plan == b.plan;
}

}  // namespace

Pool::Pool(PoolShape shape, std::unique_ptr<EvictionPolicy> policy)
    : shape_(std::move(shape)),
      policy_(std::move(policy)),
      ranked_(!policy_->IsUniform()),
      history_(policy_->history()),
      free_(shape_.capacity),
      can_wait_(!ranked_ && !shape_.unbounded),
      repeat_of_(shape_.block_sizes.size()),
      lists_(shape_.block_sizes.size()) {}

// --- Caching and tables

ExtentList& Pool::Store(ChainId chain, int group, Range range, const Origin& origin,
                        QueueLink& duplicates) {
  EvictOverdue();
  ExtentList& list = lists_.Open(chain, group);
  while (!range.empty()) {
    const Range present = list.FirstPresent(range);
    if (const Range gap = {range.begin, present.begin}; !gap.empty()) {
      Announce(&CacheObserver::OnStored, list, gap);
      NewExtent(list, gap, origin, /*is_duplicate=*/false);
      TryMergeDown(list, list.IndexAt(gap.begin));
    }
    if (present.empty()) break;
    auto* own = static_cast<Extent*>(duplicates.newer);
    if (own == list.newest_duplicate() && own != nullptr && own->end == present.begin &&
        own->plan == origin.plan) {
      own->end = static_cast<std::int32_t>(present.end);
    } else {
      // A state can be cached out of order, at a checkpoint or when its request ends.
      QueueLink* above = &duplicates;
      while (above->newer != nullptr && static_cast<Extent*>(above->newer)->begin > present.begin)
        above = above->newer;
      NewExtent(list, present, origin, /*is_duplicate=*/true)->InsertAfter(above);
    }
    range.begin = present.end;
  }
  return list;
}

void Pool::Hold(ExtentList& list, Range range, std::int64_t owner) {
  assert(overdue_ == 0);
  BlockCount repeats;
  std::size_t index = list.IndexAt(range.begin);
  if (Extent* first = list.found()[index].extent; first->begin < range.begin) {
    Split(first, range.begin);
    ++index;
  }
  while (!range.empty()) {
    Extent* extent = list.found()[index].extent;
    assert(extent->begin == range.begin);
    if (range.end < extent->end) extent = Split(extent, range.end);
    if (extent->holders == 0) {
      cached_ -= extent->size();
      queue_.Remove(extent);
      NoteChange(list);
    }
    if (extent->holders == 0 || extent->owner == 0) extent->owner = owner;
    if (extent->holders++ > extent->parked) repeats += extent->size();
    if (history_ == History::kUses) ++extent->score;
    range.begin = extent->end;
    if (!TryMergeDown(list, index)) ++index;
  }
  AddRepeats(list.group, repeats);
}

// Cuts out the extents that one holder has in `range`, and visits them from the top. The last visit
// may close the list.
template <typename Visit>
void Pool::ForEachHeld(ExtentList& list, Range range, const QueueLink& duplicates, Visit visit) {
  std::size_t index = list.found().size();
  while (!range.empty()) {
    auto* own = static_cast<Extent*>(duplicates.newer);
    while (own != nullptr && own->begin >= range.end) own = static_cast<Extent*>(own->newer);
    const Position own_end = own != nullptr ? own->end : 0;
    Extent* extent = nullptr;
    if (own_end >= range.end) {
      extent = Cut(own, range);
    } else {
      index = list.IndexAt(range.end - 1, /*guess=*/index - 1);
      assert(list.At(range.end - 1) == list.found()[index].extent);
      extent = Cut(list.found()[index].extent, range.Within({own_end, kNever}));
    }
    assert(extent->holders > 0);
    range.end = extent->begin;
    visit(extent);
  }
}

void Pool::Release(ExtentList& list, Range range, const QueueLink& duplicates) {
  const int group = list.group;
  BlockCount repeats;
  ForEachHeld(list, range, duplicates, [&](Extent* extent) {
    if (--extent->holders > extent->parked) repeats += extent->size();
    if (extent->holders > 0) return;
    if (extent->is_duplicate) extent->Unlink();
    cached_ += extent->size();
    NoteChange(list);
    Enqueue(extent);
  });
  AddRepeats(group, -repeats);
}

bool Pool::TryMoveEdge(ExtentList& list, Range range) {
  const std::size_t index = list.IndexAt(range.begin);
  if (index == 0 || history_ != History::kNone) return false;
  const Extent& upper = *list.found()[index].extent;
  const Extent& lower = *list.found()[index - 1].extent;
  if (lower.holders == 0 || lower.holders != upper.holders - 1 || lower.end != range.begin ||
      range.end >= upper.end || !AreAlike(lower, upper)) {
    return false;
  }
  if (lower.holders > lower.parked) AddRepeats(list.group, -range.size());
  list.MoveEdge(index, range.end);
  return true;
}

void Pool::ReleaseUnwanted(BlockCount count) {
  cached_ += count;
  EnqueueCount(unwanted_, count);
}

void Pool::ReleaseLogged(std::int32_t entries, BlockCount blocks) {
  cached_ += blocks;
  EnqueueCount(logged_, entries);
}

void Pool::HandOver(ExtentList& list, Range range, const QueueLink& duplicates, QueueLink& place) {
  NoteChange(list);
  ForEachHeld(list, range, duplicates, [&](Extent* extent) {
    assert(extent->holders == 1 && extent->parked == 0);
    extent->holders = 0;
    if (extent->is_duplicate) extent->Unlink();
    shape_.unbounded ? Enqueue(extent) : extent->InsertAfter(&place);
  });
}

void Pool::RemoveBelow(Extent& extent, Position end) {
  if (extent.begin < end) Remove(Cut(&extent, {0, end}));
}

void Pool::Discard(ExtentList& list, Range range, const QueueLink& duplicates) {
  EvictOverdue();
  ForEachHeld(list, range, duplicates, [&](Extent* extent) {
    assert(extent->holders == 1);
    free_ += extent->size();
    Remove(extent);
  });
}

void Pool::Park(ExtentList& list, Range range, const QueueLink& duplicates, int change) {
  BlockCount repeats;
  ForEachHeld(list, range, duplicates, [&](Extent* extent) {
    const int others = extent->holders - extent->parked - (change > 0 ? 1 : 0);  // that run
    if (others > 0) repeats += extent->size();
    extent->parked += change;
    assert(0 <= extent->parked && extent->parked <= extent->holders);
  });
  AddRepeats(list.group, -change * repeats);
}

inline void Pool::AddRepeats(int group, BlockCount references) {
  if (references == 0) return;
  const Repeats& each = repeat_of_[group];
  repeated_.blocks += each.blocks * references;
  repeated_.slots += each.slots * references;
  repeated_.logical += each.logical * references;
}

// --- Extents

Extent* Pool::NewExtent(ExtentList& list, Range range, const Origin& origin, bool is_duplicate) {
  Extent* extent = extents_.Get();
  *extent = {.list = &list,
             .begin = static_cast<std::int32_t>(range.begin),
             .end = static_cast<std::int32_t>(range.end),
             .holders = 1,
             .is_duplicate = is_duplicate,
             .owner = origin.owner,
             .score = history_ == History::kCreated ? origin.created : 1,
             .plan = origin.plan};
  list.Add(extent);
  return extent;
}

// Returns the part under `at` as a new extent, which is evicted after the rest.
Extent* Pool::Split(Extent* extent, Position at) {
  const bool was_ranked = extent->is_ranked;
  if (was_ranked) queue_.Remove(extent);
  Extent* lower = extents_.Get();
  *lower = *extent;
  extent->list->Split(extent, lower, at);
  if (extent->is_linked()) lower->InsertAfter(extent);
  if (was_ranked) {
    for (Extent* part : {extent, lower}) {
      if (history_ != History::kNone) part->rank = RankOf(*part).value;
      queue_.AddRanked(part);
    }
  }
  return lower;
}

// Returns the part of `extent` that lies in `range`, as an extent of its own.
inline Extent* Pool::Cut(Extent* extent, Range range) {
  if (extent->begin < range.begin) Split(extent, range.begin);
  return range.end < extent->end ? Split(extent, range.end) : extent;
}

// Merges the found extent at `index` with the one under it, unless something tells them apart. This
// keeps a session's prefix in one piece, however many turns have written it.
inline bool Pool::TryMergeDown(ExtentList& list, std::size_t index) {
  if (index == 0 || index == list.found().size()) return false;
  const Extent& upper = *list.found()[index].extent;
  Extent& lower = *list.found()[index - 1].extent;
  if (lower.holders != upper.holders || lower.end != upper.begin || !AreAlike(lower, upper))
    return false;
  // Uses can only fall along an extent, and admissions only rise.
  const std::int64_t rise = lower.score - upper.score - upper.spread;
  if (history_ == History::kCreated ? rise > 0 : rise < 0) return false;
  if (upper.holders == 0) {
    if (upper.newer != &lower || rise != 0) return false;
    lower.Unlink();
  }
  extents_.Put(list.MergeDown(index));
  return true;
}

inline void Pool::Announce(Event event, const ExtentList& list, Range range) {
  NoteChange(list);
  for (CacheObserver* observer : observers_) (observer->*event)(list.chain, list.group, range);
}

// --- Eviction

inline void Pool::EnqueueCount(ExtentList& mark, BlockCount count) {
  assert(counts_unwanted() && 0 < count && count <= kMaxTokens * 2);
  if (shape_.unbounded) return;
  Extent* last = queue_.last_appended();
  if (last == nullptr || last->list != &mark || last->end > kMaxTokens) {
    last = extents_.Get();
    *last = {.list = &mark};
    queue_.Append(last);
  }
  last->end += static_cast<std::int32_t>(count);
}

inline void Pool::Enqueue(Extent* extent) {
  if (shape_.unbounded && IsPrivate(extent->list->chain)) {
    // With no preemption to come nobody can hit it, so its count is enough.
    Remove(extent);
  } else if (ranked_) {
    EnqueueRanked(extent);
  } else {
    queue_.Append(extent);
  }
}

// An extent whose scores differ is queued by its lowest, and is split only when that is evicted.
void Pool::EnqueueRanked(Extent* extent) {
  const TokenCount block_size = shape_.block_sizes[extent->list->group];
  while (extent != nullptr) {
    const EvictionPolicy::Rank rank = RankOf(*extent);
    const Position from = (rank.above - shape_.hash_lookahead) / block_size;
    Extent* rest = from > extent->begin ? Split(extent, from) : nullptr;
    extent->rank = rank.value;
    extent->released = ++version_;
    queue_.AddRanked(extent);
    extent = rest;
  }
}

EvictionPolicy::Rank Pool::RankOf(const Extent& extent) const {
  const TokenCount block_size = shape_.block_sizes[extent.list->group];
  CachedRun run = {.chain = extent.list->chain,
                   .first_end = (extent.begin + 1) * block_size + shape_.hash_lookahead,
                   .last_end = extent.end * block_size + shape_.hash_lookahead,
                   .is_copy = extent.is_duplicate};
  (history_ == History::kCreated ? run.created : run.uses) =
      extent.score + std::min<std::int64_t>(extent.spread, 0);
  return policy_->RankOf(run);
}

void Pool::Demote(ExtentList& list, Position position) {
  assert(overdue_ == 0);
  Extent* extent = list.At(position);
  if (extent == nullptr || extent->holders > 0) return;
  extent = Cut(extent, {position, position + 1});
  queue_.Remove(extent);
  queue_.Demote(extent);
}

const Extent* Pool::NextEvicted() const {
  EvictOverdue();
  const Extent* first = queue_.first();
  const bool is_known =
      first != nullptr && first->list != &logged_ && first->spread == 0 && !HasExpiredRanks();
  return is_known ? first : nullptr;
}

void Pool::RankExpiredAgain() {
  while (HasExpiredRanks()) {
    Extent* expired = queue_.FirstOfRank(queue_.highest_rank());
    queue_.Remove(expired);
    EnqueueRanked(expired);
  }
}

void Pool::EvictFromQueue() {
  if (shape_.unbounded) Fail("the unbounded pool passed 64 PiB; give the pool a size");
  assert(cached_ >= 0);
  if (ranked_) RankExpiredAgain();
  BlockCount count = std::exchange(overdue_, 0);
  do {
    Extent* first = queue_.first();
    if (first->list == &logged_) {
      ++version_;
      count = log_->Evict(first->end, count);
      if (first->end == 0) Remove(first);
    } else if (first->spread != 0) {
      Split(first, first->list->EdgeOfLowestScore(*first));
    } else if (count < first->size()) {
      ShortenTop(first, std::exchange(count, 0));
    } else {
      count -= first->size();
      queue_.Prefetch();
      Remove(first);
    }
  } while (count > 0);
}

// Takes the hashes from the last `count` blocks of an extent that is no longer held, and has more.
inline void Pool::ShortenTop(Extent* extent, BlockCount count) {
  const Range lost = {extent->end - count, extent->end};
  if (extent->list == &unwanted_) {
    extent->end = static_cast<std::int32_t>(lost.begin);
    return;
  }
  extent->list->Shorten(extent, lost.begin);
  if (!extent->is_duplicate) NoteLost(*extent->list, lost);
}

// The same for all its blocks.
void Pool::Remove(Extent* extent) {
  ExtentList& list = *extent->list;
  queue_.Remove(extent);
  if (&list != &unwanted_ && &list != &logged_) {
    list.Remove(extent);
    if (!extent->is_duplicate) NoteLost(list, extent->range());
    if (list.empty()) lists_.Close(list);
  }
  extents_.Put(extent);
}

inline void Pool::NoteLost(ExtentList& list, Range lost) {
  if (list.oldest_duplicate() == nullptr) {
    Announce(&CacheObserver::OnEvicted, list, lost);
    return;
  }
  ReplaceByDuplicates(list, lost);
  ForEachGap(list, lost, [&](Range gap) { Announce(&CacheObserver::OnEvicted, list, gap); });
}

// Look-ups now find the oldest duplicate at each position of `lost`.
void Pool::ReplaceByDuplicates(ExtentList& list, Range lost) {
  NoteChange(list);
  BlockCount missing = lost.size();
  for (Extent* duplicate = list.oldest_duplicate(); duplicate != nullptr && missing > 0;) {
    Extent* next = duplicate->next_duplicate;
    // Gaps come in order of position, and the part of `duplicate` above each keeps its identity.
    ForEachGap(list, duplicate->range().Within(lost), [&](Range gap) {
      Extent* heir = Cut(duplicate, gap);
      if (heir->holders > 0) heir->Unlink();
      list.Remove(heir);
      heir->is_duplicate = false;
      list.Add(heir);
      TryMergeDown(list, list.IndexAt(gap.end));
      missing -= gap.size();
    });
    duplicate = next;
  }
}

}  // namespace kvsim::internal
