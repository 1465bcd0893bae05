// What a GPU's memory leaves for the cache.
#pragma once

#include <optional>
#include <string>

#include "kvsim/settings.h"
#include "study/deployment/deployment.h"

namespace kvsim::internal {

// Whether a setting gives the pool itself, so that the GPU's memory has no say.
bool IsPoolGiven(const Settings& settings);

// Sets the weights, the overhead and the bytes of the pool, by the release's own sizing. Throws
// Error if nothing is left.
void SizeMemory(Settings& settings, Deployment& deployment);

// For a size so small that its unit was probably left out, a sentence to end an error with; else
// "".
std::string AndUnitHint(const Settings& settings, std::string_view name);

}  // namespace kvsim::internal
