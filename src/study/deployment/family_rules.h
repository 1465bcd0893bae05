// What vLLM does to a deployment of some families, whatever its flags say.
#pragma once

#include "kvsim/settings.h"
#include "study/deployment/deployment.h"

namespace kvsim::internal {

// Changes the settings, the placement and the layout by the layout's traits, with a warning for
// each flag that is overruled. Throws Error where the result is not known.
void ApplyFamilyRules(Settings& settings, Deployment& deployment);

}  // namespace kvsim::internal
