#include "cache/named_blocks.h"

#include <algorithm>
#include <cstddef>

namespace kvsim::internal {

void NamedBlocks::Attach(Pool& pool, const Cover& cover, Range range, std::int64_t owner, Use use) {
  cover.ForEachPresent(
      [&](Shelf& shelf, Range part) {
        pool.Hold(shelf, part, owner, use);
        Add(shelf, part);
      },
      range);
  // A node ends where a match does.
  if (pool.shape().whole_leaves && !runs_.empty()) Top()->fused = false;
}

void NamedBlocks::Name(Pool& pool, const Path& path, int group, Range range, const Origin& origin) {
  pool.ForEachChain(path, group, range, [&](ChainId chain, Range part) {
    Extent* parent = pool.shape().whole_leaves && !runs_.empty() ? Top() : nullptr;
    Add(pool.Name(chain, group, part, origin, duplicates_), part);
    if (parent == nullptr) return;
    Top()->parent = parent;
    ++parent->children;
    if (part.begin > range.begin) parent->fused = true;
  });
}

void NamedBlocks::Merge(Pool& pool, const Path& path, int group, const Cover& cover, Range range,
                        const Origin& origin) {
  cover.ForEachPresent([&](Shelf& shelf, Range part) {
    Name(pool, path, group, {range.begin, part.begin}, origin);
    pool.Hold(shelf, part, origin.owner, Use::kYes);
    Add(shelf, part);
    pool.Free(part.size());
    range.begin = part.end;
  });
  if (pool.shape().whole_leaves && !runs_.empty()) Top()->fused = false;
  Name(pool, path, group, range, origin);
}

inline void NamedBlocks::Add(Shelf& shelf, Range range) {
  if (!runs_.empty() && runs_.back().shelf == &shelf && runs_.back().range.end == range.begin) {
    runs_.back().range.end = range.end;
    return;
  }
  auto place = runs_.end();
  while (place != runs_.begin() && (place - 1)->range.begin > range.begin) --place;
  runs_.insert(place, {&shelf, range});
}

bool NamedBlocks::Contains(Position position) const {
  return std::ranges::any_of(runs_, [&](const Run& run) {
    return run.range.begin <= position && position < run.range.end;
  });
}

void NamedBlocks::Park(Pool& pool, int change) const {
  for (const Run& run : runs_) pool.Park(*run.shelf, run.range, duplicates_, change);
}

Blocks NamedBlocks::Remove(Pool& pool, Range range, LetGo let_go) {
  auto run = std::ranges::partition_point(
      runs_, [&](const Run& held) { return held.range.begin < range.end; });
  Blocks released = 0;
  while (run != runs_.begin() && (--run)->range.end > range.begin) {
    const Run whole = *run;
    const Range part = whole.range.Within(range);
    (pool.*let_go)(*whole.shelf, part, duplicates_);
    released += part.size();
    run->range.begin = part.end;
    if (run->range.empty()) run = runs_.erase(run);
    if (whole.range.begin < part.begin)
      run = runs_.insert(run, {whole.shelf, {whole.range.begin, part.begin}});
  }
  return released;
}

}  // namespace kvsim::internal
