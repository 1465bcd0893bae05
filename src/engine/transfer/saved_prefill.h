#pragma once

#include "base/count.h"
#include "kvsim/engine_config.h"
#include "kvsim/replay.h"

namespace kvsim::internal {

// Counts the step time saved by loading the tokens [from, to) of a prefill of `length` tokens.
void CountLoadedPrefix(const EngineConfig& config, TokenCount from, TokenCount to,
                       TokenCount length, HostTraffic& traffic);

}  // namespace kvsim::internal
