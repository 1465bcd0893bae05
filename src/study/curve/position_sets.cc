#include "study/curve/position_sets.h"

#include <algorithm>
#include <cassert>
#include <numeric>

namespace kvsim::internal {

Position PositionSets::Select(Set set, std::int64_t rank) const {
  assert(0 <= rank && rank < set.size);
  while (set.node != kOneRange) {
    const auto& [low, high] = nodes_[set.node];
    set = rank < low.size ? low : high;
    if (rank >= low.size) rank -= low.size;
  }
  return set.first + rank;
}

PositionSets::Set PositionSets::RangeOf(Range range) {
  if (range.empty()) return {};
  return {static_cast<std::int32_t>(range.begin),
          static_cast<std::int32_t>(range.end - range.begin)};
}

std::pair<PositionSets::Set, PositionSets::Set> PositionSets::Split(Set set, Position at,
                                                                    Range span) {
  if (at <= set.first) return {{}, set};
  if (set.node == kOneRange) return Halves(set, at);
  const Position middle = std::midpoint(span.begin, span.end);
  const auto [low, high] = Halves(set, middle);
  if (at < middle) {
    const auto [below, rest] = Split(low, at, {span.begin, middle});
    return {Join(below, {}), Join(rest, high)};
  }
  const auto [below, rest] = Split(high, at, {middle, span.end});
  return {Join(low, below), Join({}, rest)};
}

PositionSets::Set PositionSets::Unite(Set a, Set b, Range span) {
  if (a.size == 0 || b.size == 0) return a.size == 0 ? b : a;
  if (b.first < a.first) std::swap(a, b);
  if (a.node == kOneRange && b.node == kOneRange && a.first + a.size == b.first) return Join(a, b);
  const Position middle = std::midpoint(span.begin, span.end);
  const auto [a_low, a_high] = Halves(a, middle);
  const auto [b_low, b_high] = Halves(b, middle);
  const Set low = Unite(a_low, b_low, {span.begin, middle});
  return Join(low, Unite(a_high, b_high, {middle, span.end}));
}

// A node's own parts, or a range cut at `middle`.
std::pair<PositionSets::Set, PositionSets::Set> PositionSets::Halves(Set set, Position middle) {
  if (set.node != kOneRange) {
    spare_nodes_.push_back(set.node);
    return nodes_[set.node];
  }
  const Position end = set.first + set.size;
  middle = std::clamp<Position>(middle, set.first, end);
  return {RangeOf({set.first, middle}), RangeOf({middle, end})};
}

PositionSets::Set PositionSets::Join(Set low, Set high) {
  Set whole = {low.size > 0 ? low.first : high.first, low.size + high.size};
  const bool has_gap = low.size > 0 && high.size > 0 && low.first + low.size < high.first;
  if (low.node == kOneRange && high.node == kOneRange && !has_gap) return whole;
  if (spare_nodes_.empty()) {
    spare_nodes_.push_back(static_cast<std::int32_t>(nodes_.size()));
    nodes_.emplace_back();
  }
  whole.node = spare_nodes_.back();
  spare_nodes_.pop_back();
  nodes_[whole.node] = {low, high};
  return whole;
}

}  // namespace kvsim::internal
