#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>

#include "base/sliding_vector.h"
#include "cache/extent.h"

namespace kvsim::internal {

// The extents of one chain in one group. Of the blocks with one hash, a look-up finds the oldest:
// those extents are kept by position. The others are duplicates, and are kept by age.
//
// A session's turns each leave blocks with another score. So that they still merge into one extent,
// scores may change within it, always in the same direction, at steps that are kept here.
class ExtentList {
 public:
  struct Found {
    Extent* extent;
    Position end;  // the extent's, so that a search reads no extent
  };

  ChainId chain = kNoChain;
  int group = 0;

  bool empty() const { return found_.empty() && oldest_duplicate_ == nullptr; }
  // In order of position, without overlap.
  std::span<const Found> found() const { return {found_.begin(), found_.end()}; }
  Extent* oldest_duplicate() const { return oldest_duplicate_; }
  const Extent* newest_duplicate() const { return newest_duplicate_; }

  // The index in found() of the first extent that ends after `position`.
  std::size_t IndexAt(Position position) const {
    // Sessions grow, and windows move, at the top.
    const std::size_t size = found_.size();
    if (size == 0 || found_.back().end <= position) return size;
    if (size == 1 || found_[size - 2].end <= position) return size - 1;
    if (position < found_.front().end) return 0;
    return std::ranges::upper_bound(found_, position, {}, &Found::end) - found_.begin();
  }
  // The same, with no search if it is `guess`, which may be any number.
  std::size_t IndexAt(Position position, std::size_t guess) const {
    const bool is_right = guess < found_.size() && position < found_[guess].end &&
                          (guess == 0 || found_[guess - 1].end <= position);
    return is_right ? guess : IndexAt(position);
  }
  // The extent that a look-up finds at `position`, or null.
  Extent* At(Position position) const {
    const std::size_t index = IndexAt(position);
    return index < found_.size() && found_[index].extent->begin <= position ? found_[index].extent
                                                                            : nullptr;
  }
  // The first positions of `range` that are present without a gap; empty at its end if none is.
  Range FirstPresent(Range range) const;

  // Adds an extent as found, or as the newest duplicate, by its flag.
  void Add(Extent* extent);
  void Remove(Extent* extent);
  // Takes its blocks from `end` on off an extent. REQUIRES: some are left, of one score.
  void Shorten(Extent* extent, Position end);
  // Makes `lower`, a copy of `extent`, the part of it under `at`.
  void Split(Extent* extent, Extent* lower, Position at);
  // Gives the blocks under `at` of the found extent at `index` to the one under it.
  // REQUIRES: they touch, and all their blocks have one score.
  void MoveEdge(std::size_t index, Position at) {
    found_[index - 1].end = at;
    found_[index - 1].extent->end = found_[index].extent->begin = static_cast<std::int32_t>(at);
  }
  // Makes the found extent at `index` take in the one under it, which is returned.
  // REQUIRES: they touch.
  Extent* MergeDown(std::size_t index);

  // Where the blocks of the lowest score border on the rest. REQUIRES: extent.spread != 0.
  Position EdgeOfLowestScore(const Extent& extent) const;

 private:
  // The block under `at` scores `rise` more than the block at it.
  struct Step {
    Position at;
    std::int64_t rise;
  };

  SlidingVector<Step>::const_iterator StepFrom(Position position) const;
  void SplitScores(Extent& extent, Extent& lower, Position at);
  void EraseFound(std::size_t index);
  void InsertDuplicate(Extent* added, Extent* before);

  SlidingVector<Found> found_;
  Extent* oldest_duplicate_ = nullptr;
  Extent* newest_duplicate_ = nullptr;
  SlidingVector<Step> steps_;  // in order of position, each inside a found extent
};

}  // namespace kvsim::internal
