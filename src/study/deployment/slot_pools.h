// How SGLang cuts the cache's memory into its pools, as in mem_cache/kv_cache_configurator.py.
#pragma once

#include "kvsim/settings.h"
#include "study/deployment/deployment.h"

namespace kvsim::internal {

// Sets the slots of each pool, the limits, and blocks that add up to the pools. Throws Error where
// SGLang would not start. REQUIRES: deployment.slot_pools.
void SizeSlotPools(Settings& settings, Deployment& deployment, Tokens longest);

}  // namespace kvsim::internal
