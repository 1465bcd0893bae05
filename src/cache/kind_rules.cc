#include "cache/kind_rules.h"

#include <algorithm>

namespace kvsim::internal {

KindRules::KindRules(const GroupKind& kind, int first_group, const CacheConfig& config,
                     const HoldingLimits& limits)
    : GroupKind(kind),
      first_group_(first_group),
      drops_(is_state() ? config.prefix_caching : retention != Retention::kFull),
      reach_(is_state() ? 2 : window),
      hit_blocks_(hits_by_tail() ? CeilDiv(reach_ - 1, block_size) : 0) {
  if (drops_ && !is_state()) cap_ = MostBlocksHeld(kind, limits.max_model_len, limits);
  if (!hits_by_tail()) return;
  const Tokens dense_period = is_state() ? block_size : config.paging.alignment;
  period_ = config.retention_interval.value_or(dense_period) / block_size;
  names_all_ = period_ > 0 && period_ <= hit_blocks_;
  names_boundaries_ = config.retention_interval.has_value();
}

std::vector<KindRules> KindRules::OfAll(const CacheConfig& config, const HoldingLimits& limits) {
  std::vector<KindRules> all;
  all.reserve(config.paging.kinds.size());
  for (const GroupKind& kind : config.paging.kinds) {
    all.emplace_back(kind, all.empty() ? 0 : all.back().end_group(), config, limits);
  }
  return all;
}

Range KindRules::Attached(Tokens tokens) const {
  const Position end = tokens / block_size;
  if (hits_by_tail()) return {std::max<Position>(end - hit_blocks_, 0), end};
  return {retention == Retention::kChunked ? Dropped(tokens) : 0, end};
}

Range KindRules::NextNamed(Range range, const Boundaries& boundaries) const {
  if (names_all_) return range;
  Range first = {range.end, range.end};
  const auto consider = [&](Position end) {
    const Range tail = Range{end - hit_blocks_, end}.Within(range);
    if (!tail.empty() && tail.begin < first.begin) first = tail;
  };
  if (period_ > 0) consider(RoundUp(range.begin + 1, period_));
  for (const Tokens boundary : boundaries) {
    if (names_boundaries_ && boundary > range.begin * block_size) consider(boundary / block_size);
  }
  return first;
}

}  // namespace kvsim::internal
