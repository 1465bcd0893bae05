#pragma once

#include <optional>
#include <string>
#include <vector>

#include "kvsim/engine_config.h"
#include "kvsim/policies.h"
#include "kvsim/settings.h"
#include "study/deployment/deployment.h"

namespace kvsim::internal {

// All that a run's settings deploy.
struct Sides {
  Side main;  // with disaggregation, the replicas that decode; its settings repeat the whole run
  std::optional<Side> prefill;
  EngineConfig config;
  std::vector<std::string> assumptions;
};

// The other arguments are Deploy's. Throws Error.
Sides DeploySides(const Settings& settings, Tokens longest, const Policies& policies,
                  ModelCache* models);

}  // namespace kvsim::internal
