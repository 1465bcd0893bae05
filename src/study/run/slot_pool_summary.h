// What a run found of SGLang's pools.
#pragma once

#include <array>
#include <optional>

#include "kvsim/engine_config.h"
#include "kvsim/replay.h"
#include "kvsim/run_summary.h"

namespace kvsim::internal {

inline constexpr std::array<const char*, 3> kSlotPoolNames = {"full", "window", "state"};

// The pools of some ranks together.
class SlotPoolTotals {
 public:
  // A rank without the radix cache adds nothing.
  void AddRank(const EngineConfig& side);
  void Describe(const Activity& activity, EngineMetrics& metrics) const;

 private:
  std::array<std::optional<SlotPoolSummary>, 3> pools_;  // full, window and state
};

}  // namespace kvsim::internal
