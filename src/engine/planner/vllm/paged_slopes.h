#pragma once

#include <cstdint>
#include <list>
#include <span>
#include <utility>
#include <vector>

#include "cache/kv_cache.h"
#include "engine/fast_forward/steady_decoders.h"
#include "engine/metering/skipped_steps.h"

namespace kvsim::internal {

// How a paged cache's gauges move while steps are skipped.
class PagedSlopes {
 public:
  using Totals = std::span<const std::int64_t>;

  explicit PagedSlopes(const KvCache& cache);

  // Sets the slopes of a skip within the decoders' latest forecast, before the cache hears of it.
  void Describe(const SteadyDecoders& decoders, SkippedSteps& skip);
  // Adds those of its counted takes. It began with `free` blocks. `dropped` is as
  // DropLog::DropAhead gives it, or empty.
  void AddTakes(const SteadyDecoders& decoders, BlockCount free, Totals dropped,
                SkippedSteps& skip);

 private:
  void Set(Slope& slope, const UsageCounters& counters, Lengths lengths, PoolCounts pool) const;
  const Slope& PerDraft(Lengths lengths);

  const KvCache& cache_;

  // A take uses free blocks while there are any, and then cached ones.
  Slope per_free_take_;
  Slope per_evicting_take_;
  Slope per_evicting_fill_;
  Slope per_spared_block_;  // that those, or a logged drop, found free after all
  std::vector<std::int64_t> spared_blocks_;
  Slope per_reach_;
  // Skips that are still to be measured refer to these, so none is ever changed.
  std::list<std::pair<Lengths, Slope>> per_draft_;
};

}  // namespace kvsim::internal
