#include "cache/cover.h"

#include <algorithm>

namespace kvsim::internal {

void Cover::Find(const Pool& pool, const Path& path, int group, Range range) {
  pieces_.clear();
  path.ForEachChain(range, pool.shape().block_sizes[group], [&](ChainId chain, Range wanted) {
    const Shelf* shelf = pool.Find(chain, group);
    if (shelf == nullptr) return;
    // Stopping once all is found keeps repeated prompts, which add duplicates, from being
    // quadratic.
    Blocks missing = wanted.size();
    for (Extent* extent = shelf->first; extent != nullptr && missing > 0; extent = extent->next) {
      const Range part = extent->range().Within(wanted);
      if (!part.empty()) missing -= FillGaps(extent, part);
    }
  });
}

// Adds those positions of `range` that no earlier extent has; returns how many.
Blocks Cover::FillGaps(Extent* extent, Range range) {
  if (pieces_.empty() || pieces_.back().range.end <= range.begin) {
    pieces_.push_back({extent, range});
    return range.size();
  }
  Blocks added = 0;
  auto next = std::ranges::partition_point(
      pieces_, [&](const Piece& piece) { return piece.range.end <= range.begin; });
  while (!range.empty()) {
    const Range gap = {range.begin,
                       next == pieces_.end() ? range.end : std::min(range.end, next->range.begin)};
    if (!gap.empty()) {
      next = pieces_.insert(next, {extent, gap});
      added += gap.size();
    }
    range.begin = next++->range.end;
  }
  return added;
}

Position Cover::RunEnd(Position from) const {
  for (const Piece& piece : pieces_) {
    if (piece.range.begin > from) break;
    from = std::max(from, piece.range.end);
  }
  return from;
}

Position Cover::HighestWindowEnd(Position limit, Blocks needed, Blocks stride) const {
  for (auto piece = pieces_.rbegin(); piece != pieces_.rend();) {
    Range run = piece++->range;
    while (piece != pieces_.rend() && piece->range.end == run.begin)
      run.begin = piece++->range.begin;
    const Position end = RoundDown(std::min(run.end, limit), stride);
    if (std::max<Position>(end - needed, 0) >= run.begin) return end;
  }
  return 0;
}

Blocks Cover::CountIdle(Range range) const {
  Blocks idle = 0;
  for (const Piece& piece : pieces_) {
    if (piece.extent->holders == 0) idle += std::max<Blocks>(piece.range.Within(range).size(), 0);
  }
  return idle;
}

}  // namespace kvsim::internal
