#pragma once

#include "kvsim/engine_config.h"
#include "kvsim/trace.h"

namespace kvsim::internal {

// Throws Error, saying what to change, if the engine would not start with `config`, or if a byte
// count could overflow on this trace.
void Validate(const EngineConfig& config, const Trace& trace);

}  // namespace kvsim::internal
