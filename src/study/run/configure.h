#pragma once

#include "kvsim/engine_config.h"
#include "kvsim/settings.h"
#include "study/deployment/deployment.h"

namespace kvsim::internal {

// `settings` are as Deploy left them. Throws Error.
EngineConfig ConfigureEngine(const Settings& settings, const Deployment& deployment);

}  // namespace kvsim::internal
