#include <memory>

#include "engine/planner/planner.h"
#include "engine/planner/prefill_first_planner.h"
#include "engine/planner/sglang/disaggregation.h"
#include "engine/planner/sglang/sglang_planner.h"
#include "engine/planner/vllm/vllm_planner.h"

namespace kvsim::internal {

std::unique_ptr<Planner> MakePlanner(const RankContext& rank) {
  if (rank.config.cache.style == CacheStyle::kRadix) {
    if (rank.role == Role::kPrefill) return std::make_unique<SglangPrefillPlanner>(rank);
    if (rank.role == Role::kDecode) return std::make_unique<SglangDecodePlanner>(rank);
    return std::make_unique<SglangPlanner>(rank, rank.config.cache.prefix_caching);
  }
  if (rank.config.scheduler.batching == Batching::kPrefillFirst)
    return std::make_unique<PrefillFirstPlanner>(rank);
  return std::make_unique<VllmPlanner>(rank);
}

}  // namespace kvsim::internal
