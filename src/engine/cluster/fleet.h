#pragma once

#include "engine/core/packed_outcomes.h"
#include "kvsim/replay.h"

namespace kvsim::internal {

// As ReplayTrace, but the outcomes go to `outcomes`, and Replay::outcomes is empty.
// REQUIRES: `outcomes` is new, and made of the trace's requests.
Replay ReplayPacked(const Trace& trace, const EngineConfig& config, const ReplayOptions& options,
                    PackedOutcomes& outcomes);

}  // namespace kvsim::internal
