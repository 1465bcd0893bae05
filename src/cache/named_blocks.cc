#include "cache/named_blocks.h"

#include <algorithm>

namespace kvsim::internal {

void NamedBlocks::Attach(Pool& pool, const Cover& cover, Range range, Use use) {
  for (const Cover::Piece& piece : cover.pieces()) {
    const Range part = piece.range.Within(range);
    if (part.empty()) continue;
    Extent* extent = pool.Hold(piece.extent, part);
    extent->uses += use == Use::kYes ? 1 : 0;
    runs_.push_back({extent, part.begin});
  }
  if (!runs_.empty()) runs_.back().top->fused = false;  // a node ends where a match does
}

void NamedBlocks::Name(Pool& pool, const Path& path, int group, Range range, std::int64_t created) {
  path.ForEachChain(range, pool.shape().block_sizes[group], [&](ChainId chain, Range part) {
    Extent* below = runs_.empty() ? nullptr : runs_.back().top;
    Extent* extent = pool.Name(chain, group, part, created, below);
    if (extent == below) return;
    if (pool.shape().whole_leaves && part.begin > range.begin) extent->parent->fused = true;
    runs_.push_back({extent, part.begin});
  });
}

void NamedBlocks::Merge(Pool& pool, const Path& path, int group, const Cover& cover, Range range,
                        std::int64_t created) {
  for (const Cover::Piece& piece : cover.pieces()) {
    if (piece.range.begin > range.begin)
      Name(pool, path, group, {range.begin, piece.range.begin}, created);
    runs_.push_back({pool.Hold(piece.extent, piece.range), piece.range.begin});
    ++runs_.back().top->uses;
    pool.Free(piece.range.size());
    range.begin = piece.range.end;
  }
  if (!runs_.empty()) runs_.back().top->fused = false;
  Name(pool, path, group, range, created);
}

Blocks NamedBlocks::ReleaseRuns(Pool& pool, Position end) {
  std::size_t count = 1;
  while (count < runs_.size() && runs_[count].begin < end) ++count;
  const bool keeps_top = runs_[count - 1].top->end > end;

  Blocks released = 0;
  for (std::size_t i = count; i-- > 0;) {
    Extent* extent = runs_[i].top;
    while (extent->begin >= end) extent = extent->prev;
    if (extent->end > end) extent = pool.Split(extent, end);
    released += extent->end - runs_[i].begin;
    while (extent != nullptr) {
      Extent* lower = extent->begin > runs_[i].begin ? extent->prev : nullptr;
      pool.Release(extent);
      extent = lower;
    }
  }
  if (keeps_top) runs_[--count].begin = end;
  runs_.erase(runs_.begin(), runs_.begin() + static_cast<std::ptrdiff_t>(count));
  return released;
}

}  // namespace kvsim::internal
