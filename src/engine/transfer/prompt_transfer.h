#pragma once

#include "engine/core/run_context.h"

namespace kvsim::internal {

// Starts to move a prompt from its prefill rank to `receiver`, where it takes `bytes`, and counts
// that. Returns when it ends.
SimTime PullPrompt(const RankContext& receiver, RequestId id, ByteCount bytes, SimTime ready,
                   TransferTraffic& traffic);

}  // namespace kvsim::internal
