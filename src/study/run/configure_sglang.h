#pragma once

#include "kvsim/engine_config.h"
#include "kvsim/settings.h"

namespace kvsim::internal {

// Reads SGLang's own settings, and makes the host tier HiCache. REQUIRES: `config` has its pools.
void ConfigureSglang(const Settings& settings, EngineConfig& config);

}  // namespace kvsim::internal
