// Arithmetic with no trace: what `kvsim size` does.
#pragma once

#include <string>

#include "kvsim/json.h"
#include "kvsim/settings.h"

namespace kvsim {

// The document that --json prints, which docs/sizing.md describes. Throws Error.
Json Size(const Settings& settings);

// That document for a person.
std::string SizeReport(const Json& result);

}  // namespace kvsim
