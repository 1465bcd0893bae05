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

PagedSlopes::PagedSlopes(const KvCache& cache) : cache_(cache) {
  const SteadyTables& tables = cache.steady();
  if (!tables.counts_takes()) return;
  const BlockCount blocks = tables.blocks_per_take();
  const BlockCount of_fill = tables.blocks_per_fill();
  const int of_free = cache.pool().shape().unbounded ? 0 : 1;
  Set(per_free_take_, tables.PerTake(), {}, {.held = blocks, .free = -of_free * blocks});
  Set(per_evicting_take_, tables.PerTake(), {}, {.held = blocks, .cached = -blocks});
  Set(per_evicting_fill_, tables.PerFill(), {}, {.held = of_fill, .cached = -of_fill});
  Set(per_spared_block_, {}, {}, {.cached = 1, .free = -of_free});
  Set(per_reach_, tables.PerReach(), {}, {});
}

void PagedSlopes::Describe(const SteadyDecoders& decoders, SkippedSteps& skip) {
  const SteadyDecoders::Outlook& outlook = decoders.outlook();
  Set(skip.per_step, {.repeated_logical = cache_.Trend().repeated_per_round}, decoders.per_token(),
      {});
  if (!decoders.has_drafts()) return;
  skip.AddTerm(PerDraft(decoders.per_draft()), outlook.drafts.data());
  skip.AddTerm(per_reach_, outlook.reaches.data());
}

void PagedSlopes::AddTakes(const SteadyDecoders& decoders, BlockCount free, Totals dropped,
                           SkippedSteps& skip) {
  const SteadyTables& tables = cache_.steady();
  const Totals takes = decoders.outlook().takes;
  const Totals fills = decoders.has_fills() ? decoders.outlook().fills : Totals();
  const BlockCount each = tables.blocks_per_take();
  if (dropped.empty() && fills.empty() && takes[skip.size() - 1] * each <= free) {
    skip.AddTerm(per_free_take_, takes.data());
    return;
  }
  skip.AddTerm(per_evicting_take_, takes.data());
  if (!fills.empty()) skip.AddTerm(per_evicting_fill_, fills.data());
  if (takes.front() * each >= free) return;
  spared_blocks_.resize(takes.size());
  for (std::size_t step = 0; step < skip.size(); ++step) {
    std::int64_t taken = takes[step] * each;
    if (!fills.empty()) taken += fills[step] * tables.blocks_per_fill();
    if (!dropped.empty()) taken += dropped[step];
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
