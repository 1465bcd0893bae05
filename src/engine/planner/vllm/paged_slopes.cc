#include "engine/planner/vllm/paged_slopes.h"

#include <algorithm>

namespace kvsim::internal {

// Inlined, so that the arithmetic of all that is 0 falls away.
[[gnu::always_inline]] inline void PagedSlopes::Set(Slope& slope, const UsageCounters& counters,
                                                    Lengths lengths, PoolCounts pool) const {
  Gauges rates{};
  ReadCacheGauges(counters, lengths, pool, cache_.rates(), rates);
  slope.Assign(rates);
}

PagedSlopes::PagedSlopes(const KvCache& cache, BlockCount blocks_per_take)
    : cache_(cache), blocks_per_take_(blocks_per_take) {
  const BlockCount blocks = blocks_per_take;
  if (blocks == 0) return;
  const UsageCounters growth = cache.SteadyGrowth(1);
  const int of_free = cache.pool().shape().unbounded ? 0 : 1;
  Set(per_free_take_, growth, {}, {.held = blocks, .free = -of_free * blocks});
  Set(per_evicting_take_, growth, {}, {.held = blocks, .cached = -blocks});
  Set(per_spared_block_, {}, {}, {.cached = 1, .free = -of_free});
  Set(per_reach_, cache.SteadyReach(1), {}, {});
}

void PagedSlopes::Describe(const SteadyDecoders& decoders, BlockCount free,
                           std::span<const std::int64_t> dropped, SkippedSteps& skip) {
  const SteadyDecoders::Outlook& outlook = decoders.outlook();
  Set(skip.per_step, {.repeated_logical = cache_.Trend().repeated_per_round}, decoders.per_token(),
      {});
  if (blocks_per_take_ > 0) AddTakes(outlook.takes, free, dropped, skip);
  if (!decoders.has_drafts()) return;
  skip.AddTerm(PerDraft(decoders.per_draft()), outlook.drafts.data());
  skip.AddTerm(per_reach_, outlook.reaches.data());
}

void PagedSlopes::AddTakes(const std::vector<std::int64_t>& takes, BlockCount free,
                           std::span<const std::int64_t> dropped, SkippedSteps& skip) {
  const BlockCount each = blocks_per_take_;
  if (dropped.empty() && takes[skip.size() - 1] * each <= free) {
    skip.AddTerm(per_free_take_, takes.data());
    return;
  }
  skip.AddTerm(per_evicting_take_, takes.data());
  if (takes.front() * each >= free) return;
  spared_blocks_.resize(takes.size());
  for (std::size_t step = 0; step < skip.size(); ++step) {
    const std::int64_t taken = takes[step] * each + (dropped.empty() ? 0 : dropped[step]);
    spared_blocks_[step] = std::min<std::int64_t>(taken, free);
  }
  skip.AddTerm(per_spared_block_, spared_blocks_.data());
}

const Slope& PagedSlopes::PerDraft(Lengths lengths) {
  for (const auto& [known, slope] : per_draft_) {
    if (known == lengths) return slope;
  }
  Slope& slope = per_draft_.emplace_back(lengths, Slope()).second;
  Set(slope, {}, lengths, {});
  return slope;
}

}  // namespace kvsim::internal
