#include <memory>

#include "engine/planner/planner.h"
#include "engine/planner/prefill_first_planner.h"
#include "engine/planner/vllm/vllm_planner.h"

namespace kvsim::internal {

std::unique_ptr<Planner> MakePlanner(const RankContext& rank) {
  if (rank.config.scheduler.batching == Batching::kPrefillFirst)
    return std::make_unique<PrefillFirstPlanner>(rank);
  return std::make_unique<VllmPlanner>(rank);
}

}  // namespace kvsim::internal
