#include "study/run/slot_pool_summary.h"

#include <cstdint>
#include <utility>

#include "cache/radix/hicache.h"

namespace kvsim::internal {

void SlotPoolTotals::AddRank(const EngineConfig& side) {
  if (side.cache.style != CacheStyle::kRadix) return;
  const SlotPools& pools = side.sglang.pools;
  const ByPool<SlotPool> sizes = {pools.full, pools.window, pools.state};
  ByPool<std::int64_t> on_host = {};
  if (side.sglang.hicache) on_host = HostSlots(pools, *side.sglang.hicache);
  for (const PoolKind kind : kPoolKinds) {
    const SlotPool& size = sizes[kind];
    if (!size.exists()) continue;
    std::optional<SlotPoolSummary>& sum = pools_[kind];
    if (!sum) sum = {.slots = 0, .slot_bytes = size.slot_bytes};
    sum->slots = sum->slots && size.slots ? std::optional(*sum->slots + *size.slots) : std::nullopt;
    sum->host_slots += on_host[kind];
  }
}

void SlotPoolTotals::Describe(const Activity& activity, EngineMetrics& metrics) const {
  std::pair<std::int64_t, double> worst;
  for (const PoolKind kind : kPoolKinds) {
    const std::optional<SlotPoolSummary>& sum = pools_[kind];
    if (!sum) continue;
    if (!metrics.pools) metrics.pools.emplace();
    SlotPoolSummary& pool = (*metrics.pools)[kSlotPoolNames[kind]] = *sum;
    pool.allocated_slots = activity.usage.pool_slots[kind];
    pool.shortages = activity.pools[kind].shortages;
    pool.evicted_slots = activity.pools[kind].evicted_slots;
    const double turnover =
        static_cast<double>(pool.evicted_slots) / static_cast<double>(pool.slots.value_or(0) + 1);
    if (const std::pair pressure(pool.shortages, turnover); pressure > worst) {
      worst = pressure;
      metrics.binding_pool = kSlotPoolNames[kind];
    }
  }
}

}  // namespace kvsim::internal
