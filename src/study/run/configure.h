#pragma once

#include "kvsim/engine_config.h"
#include "kvsim/settings.h"

namespace kvsim {

// Copies the scheduler's, policies', clients' and fleet's settings into `config`, which leaves the
// paging, the pool, the length limit and the clock.
// REQUIRES: the defaults of study/run/defaults.h are set.
void ConfigureEngine(const Settings& settings, EngineConfig& config);

}  // namespace kvsim
