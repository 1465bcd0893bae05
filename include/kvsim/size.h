// Arithmetic with no trace: what `kvsim size` does.
#pragma once

#include "kvsim/json.h"
#include "kvsim/settings.h"

namespace kvsim {

// The document that --json prints, which docs/sizing.md describes. Throws Error.
Json Size(const Settings& settings);

}  // namespace kvsim
