#pragma once

#include <string>
#include <vector>

#include "kvsim/engine_config.h"
#include "kvsim/settings.h"

namespace kvsim::internal {

// Gives --acceptance-length its default, if there are drafts. Returns what that assumes.
std::vector<std::string> AssumeAcceptance(Settings& settings);

// REQUIRES: AssumeAcceptance has been called.
void ConfigureSpeculation(const Settings& settings, EngineConfig& config);

}  // namespace kvsim::internal
