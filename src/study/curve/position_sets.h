#pragma once

#include <cstdint>
#include <utility>
#include <vector>

#include "cache/extent.h"

namespace kvsim::internal {

// Sets of block positions that split and unite in amortised O(log positions), however many ranges
// they have and however these interleave.
//
// A set is one range, or else a node that holds its parts in the two halves of a span. A split
// makes at most one node on each level, and each step of a union uses one up.
class PositionSets {
 public:
  // A call that is given a set uses it up.
  struct Set {
    std::int32_t first = 0;
    std::int32_t size = 0;
    std::int32_t node = kOneRange;
  };

  // For the positions below `end`.
  explicit PositionSets(Position end) : span_{0, end} {}

  Set All() const { return RangeOf(span_); }
  // Those below `at`, and the rest.
  std::pair<Set, Set> Split(Set set, Position at) { return Split(set, at, span_); }
  // REQUIRES: they have no position in common.
  Set Unite(Set a, Set b) { return Unite(a, b, span_); }
  // The position that has `rank` others below it. It leaves the set whole.
  // REQUIRES: rank < set.size.
  Position Select(Set set, std::int64_t rank) const;

 private:
  static constexpr std::int32_t kOneRange = -1;

  static Set RangeOf(Range range);
  std::pair<Set, Set> Split(Set set, Position at, Range span);
  Set Unite(Set a, Set b, Range span);
  std::pair<Set, Set> Halves(Set set, Position middle);
  Set Join(Set low, Set high);

  Range span_;
  std::vector<std::pair<Set, Set>> nodes_;
  std::vector<std::int32_t> spare_nodes_;
};

}  // namespace kvsim::internal
