#include "cache/hashed_blocks.h"

#include <algorithm>
#include <cstddef>
#include <iterator>

namespace kvsim::internal {

void HashedBlocks::Attach(Pool& pool, const MatchedBlocks& matched, Range range,
                          std::int64_t owner) {
  matched.ForEachPresent(
      [&](ExtentList& list, Range part) {
        pool.Hold(list, part, owner);
        Add(list, part);
      },
      range);
}

void HashedBlocks::Store(Pool& pool, const Path& path, int group, Range range,
                         const Origin& origin) {
  pool.ForEachChain(path, group, range, [&](ChainId chain, Range part) {
    Add(pool.Store(chain, group, part, origin, duplicates_), part);
  });
}

void HashedBlocks::Merge(Pool& pool, const Path& path, int group, const MatchedBlocks& matched,
                         Range range, const Origin& origin) {
  matched.ForEachPresent([&](ExtentList& list, Range part) {
    Store(pool, path, group, {range.begin, part.begin}, origin);
    pool.Hold(list, part, origin.owner);
    Add(list, part);
    pool.Free(part.size());
    range.begin = part.end;
  });
  Store(pool, path, group, range, origin);
}

inline void HashedBlocks::Add(ExtentList& list, Range range) {
  if (!runs_.empty() && runs_.back().list == &list && runs_.back().range.end == range.begin) {
    runs_.back().range.end = range.end;
    return;
  }
  auto place = runs_.end();
  while (place != runs_.begin() && (place - 1)->range.begin > range.begin) --place;
  runs_.insert(place, {&list, range});
}

bool HashedBlocks::Contains(Position position) const {
  return std::ranges::any_of(runs_, [&](const Run& run) {
    return run.range.begin <= position && position < run.range.end;
  });
}

bool HashedBlocks::AreAllFrom(Position first) const {
  return std::ranges::all_of(runs_, [&](const Run& run) {
    return run.range.begin == std::exchange(first, run.range.end);
  });
}

bool HashedBlocks::MayBeShared() const {
  for (const auto& [list, range] : runs_) {
    for (const auto& [extent, end] : list->found().subspan(list->IndexAt(range.begin))) {
      if (extent->begin >= range.end) break;
      if (extent->holders > 1) return true;
    }
  }
  return false;
}

void HashedBlocks::Park(Pool& pool, int change) const {
  for (const Run& run : runs_) pool.Park(*run.list, run.range, duplicates_, change);
}

BlockCount HashedBlocks::ReleaseAll(Pool& pool) {
  BlockCount released = 0;
  for (; !runs_.empty(); runs_.pop_back()) {
    const Run& run = runs_.back();
    pool.Release(*run.list, run.range, duplicates_);
    released += run.range.size();
  }
  return released;
}

// Calls let_go(list, positions) for what it holds in `range`, from the top. Returns how many.
template <typename LetGo>
BlockCount HashedBlocks::Remove(Range range, LetGo let_go) {
  auto run = std::ranges::partition_point(
      runs_, [&](const Run& held) { return held.range.begin < range.end; });
  BlockCount released = 0;
  while (run != runs_.begin() && std::prev(run)->range.end > range.begin) {
    --run;
    const Run whole = *run;
    const Range part = whole.range.Within(range);
    let_go(*whole.list, part);
    released += part.size();
    run->range.begin = part.end;
    if (run->range.empty()) run = runs_.erase(run);
    if (whole.range.begin < part.begin)
      run = runs_.insert(run, {whole.list, {whole.range.begin, part.begin}});
  }
  return released;
}

BlockCount HashedBlocks::ReleaseAny(Pool& pool, Range range) {
  return Remove(range,
                [&](ExtentList& list, Range part) { pool.Release(list, part, duplicates_); });
}

void HashedBlocks::Discard(Pool& pool, Range range) {
  Remove(range, [&](ExtentList& list, Range part) { pool.Discard(list, part, duplicates_); });
}

void HashedBlocks::HandOver(Pool& pool, Position end, QueueLink& place) {
  Remove({0, end},
         [&](ExtentList& list, Range part) { pool.HandOver(list, part, duplicates_, place); });
}

}  // namespace kvsim::internal
