#pragma once

#include <deque>
#include <span>

#include "cache/radix/hicache.h"
#include "engine/core/step_plan.h"
#include "engine/planner/sglang/prefill_budget.h"
#include "engine/transfer/link.h"
#include "kvsim/engine_config.h"
#include "kvsim/replay.h"

namespace kvsim::internal {

// Times HiCache's copies over the link to the host, which carries both directions at once. A step
// runs while its prefixes are loaded layer by layer, and cannot end before they have come.
class HostCopier {
 public:
  // `hicache` may be null, and nothing is then ever copied.
  HostCopier(HiCache* hicache, const EngineConfig& config, HostTraffic& traffic);

  bool has_asked_writes() const { return hicache_ != nullptr && hicache_->has_asked_writes(); }
  bool is_quiet() const { return writes_.empty() && loads_.empty() && !has_asked_writes(); }
  SimTime next_end() const;

  // [flush_pending_backups]
  void StartWrites(SimTime now);
  // Also ends the copies that are done [check_hicache_events].
  void Poll(SimTime now);
  // Starts the copies that planning has asked for.
  void StartForStep(StepPlan& plan);
  void CountSavedPrefill(std::span<const PrefillBudget::Chunk> chunks);

 private:
  void UpdateTraffic();

  HiCache* hicache_;
  const EngineConfig& config_;
  HostTraffic& traffic_;
  Link to_host_;
  Link to_gpu_;
  std::deque<SimTime> writes_;  // when each batch ends
  std::deque<SimTime> loads_;
};

}  // namespace kvsim::internal
