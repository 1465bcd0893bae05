#pragma once

#include <string>
#include <vector>

#include "kvsim/engine_config.h"
#include "kvsim/settings.h"

namespace kvsim::internal {

// Reads SGLang's own settings, and makes the host tier HiCache. REQUIRES: `config` has its pools.
void ConfigureSglang(const Settings& settings, EngineConfig& config);

// The given settings that the chosen scheduler has no use for.
std::vector<std::string> SchedulerWarnings(const Settings& settings);

}  // namespace kvsim::internal
