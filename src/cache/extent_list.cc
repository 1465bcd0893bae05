#include "cache/extent_list.h"

#include <algorithm>
#include <cassert>
#include <numeric>

namespace kvsim::internal {

Range ExtentList::FirstPresent(Range range) const {
  const std::size_t index = IndexAt(range.begin);
  if (index == found_.size() || found_[index].extent->begin >= range.end)
    return {range.end, range.end};
  Range present = found_[index].extent->range();
  for (const Found& next : found().subspan(index + 1)) {
    if (present.end >= range.end || next.extent->begin != present.end) break;
    present.end = next.end;
  }
  return present.Within(range);
}

void ExtentList::Add(Extent* extent) {
  if (extent->is_duplicate) {
    InsertDuplicate(extent, nullptr);
    return;
  }
  const auto index = static_cast<std::ptrdiff_t>(IndexAt(extent->begin));
  found_.insert(found_.begin() + index, {extent, extent->end});
}

inline void ExtentList::EraseFound(std::size_t index) {
  found_.erase(found_.begin() + static_cast<std::ptrdiff_t>(index));
}

void ExtentList::Shorten(Extent* extent, Position end) {
  assert(extent->begin < end && end < extent->end && extent->spread == 0);
  if (!extent->is_duplicate) found_[IndexAt(end)].end = end;
  extent->end = static_cast<std::int32_t>(end);
}

void ExtentList::InsertDuplicate(Extent* added, Extent* before) {
  Extent*& prev = before != nullptr ? before->prev_duplicate : newest_duplicate_;
  (prev != nullptr ? prev->next_duplicate : oldest_duplicate_) = added;
  added->prev_duplicate = prev;
  added->next_duplicate = before;
  prev = added;
}

void ExtentList::Remove(Extent* extent) {
  if (extent->is_duplicate) {
    Extent* prev = extent->prev_duplicate;
    Extent* next = extent->next_duplicate;
    (prev != nullptr ? prev->next_duplicate : oldest_duplicate_) = next;
    (next != nullptr ? next->prev_duplicate : newest_duplicate_) = prev;
    return;
  }
  if (extent->spread != 0) steps_.erase(StepFrom(extent->begin), StepFrom(extent->end));
  EraseFound(IndexAt(extent->begin, /*guess=*/0));  // what a window left first is evicted first
}

void ExtentList::Split(Extent* extent, Extent* lower, Position at) {
  assert(extent->begin < at && at < extent->end);
  if (extent->spread != 0) SplitScores(*extent, *lower, at);
  lower->end = extent->begin = static_cast<std::int32_t>(at);
  if (extent->is_duplicate) {
    InsertDuplicate(lower, extent);
  } else if (found_.back().extent == extent) {
    found_.back() = {lower, at};
    found_.push_back({extent, extent->end});
  } else {
    Add(lower);
  }
}

void ExtentList::SplitScores(Extent& extent, Extent& lower, Position at) {
  const auto sum = [](auto first, auto last) {
    return std::accumulate(first, last, std::int64_t{0},
                           [](std::int64_t total, const Step& step) { return total + step.rise; });
  };
  const auto first = StepFrom(extent.begin);
  const auto cut = StepFrom(at);
  const auto last = StepFrom(extent.end);
  lower.spread = cut - first <= last - cut ? sum(first, cut) : extent.spread - sum(cut, last);
  extent.spread -= lower.spread;
  lower.score += extent.spread;
  if (cut == last || cut->at != at) return;
  extent.spread -= cut->rise;
  steps_.erase(cut);
}

Extent* ExtentList::MergeDown(std::size_t index) {
  Extent* upper = found_[index].extent;
  Extent* lower = found_[index - 1].extent;
  assert(lower->end == upper->begin);
  const std::int64_t rise = lower->score - upper->score - upper->spread;
  if (rise != 0) steps_.insert(StepFrom(upper->begin), {upper->begin, rise});
  upper->spread += rise + lower->spread;
  upper->begin = lower->begin;
  EraseFound(index - 1);
  return lower;
}

Position ExtentList::EdgeOfLowestScore(const Extent& extent) const {
  assert(extent.spread != 0);
  return (extent.spread > 0 ? StepFrom(extent.end) - 1 : StepFrom(extent.begin))->at;
}

SlidingVector<ExtentList::Step>::const_iterator ExtentList::StepFrom(Position position) const {
  return std::ranges::lower_bound(steps_, position, {}, &Step::at);
}

}  // namespace kvsim::internal
