// Helm values and operators' resources that describe a server without its command line.
#pragma once

#include <vector>

#include "kvsim/json.h"
#include "settings/server/server.h"

namespace kvsim::internal {

// Rewrites those in `documents` as plain workloads, with the containers that they would start.
void RenderCharts(std::vector<Json>& documents, Findings& findings);

}  // namespace kvsim::internal
