#pragma once

#include <string>

#include "kvsim/settings.h"
#include "settings/server/server.h"

namespace kvsim::internal {

// The settings of all the servers that were found, as replicas of one engine or of the two sides of
// a disaggregated deployment. `name` is for messages. Throws Error.
// REQUIRES: there is a server.
Sweep FleetSettings(Findings& findings, const Sweep& overrides, const std::string& name);

}  // namespace kvsim::internal
