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
  // `blocks_per_take` is 0 if takes are not counted.
  PagedSlopes(const KvCache& cache, BlockCount blocks_per_take);

  // Sets the slopes of a skip within the decoders' latest forecast, before the cache is advanced.
  // It begins with `free` blocks. `dropped` is empty, or as DropLog::DropAhead gives it.
  void Describe(const SteadyDecoders& decoders, BlockCount free,
                std::span<const std::int64_t> dropped, SkippedSteps& skip);

 private:
  void Set(Slope& slope, const UsageCounters& counters, Lengths lengths, PoolCounts pool) const;
  void AddTakes(const std::vector<std::int64_t>& takes, BlockCount free,
                std::span<const std::int64_t> dropped, SkippedSteps& skip);
  const Slope& PerDraft(Lengths lengths);

  const KvCache& cache_;
  const BlockCount blocks_per_take_;

  // A take uses free blocks while there are any, and then cached ones.
  Slope per_free_take_;
  Slope per_evicting_take_;
  Slope per_spared_block_;  // that such a take, or a logged drop's, found free after all
  std::vector<std::int64_t> spared_blocks_;
  Slope per_reach_;
  // Skips that are still to be measured refer to these, so none is ever changed.
  std::list<std::pair<Lengths, Slope>> per_draft_;
};

}  // namespace kvsim::internal
