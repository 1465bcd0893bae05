// From caches to the groups that share a block table: get_kv_cache_groups in vLLM's
// v1/core/kv_cache_planning.py.
#pragma once

#include <vector>

#include "kvsim/layout.h"
#include "model/paging/specs.h"

namespace kvsim::internal {

// Caches that are allocated alike, in layer order. They are dealt to its groups in turn.
struct SpecKind {
  std::vector<CacheSpec> specs;
  int groups = 1;
};

// In order of their first layers. Throws Error where vLLM would not start.
std::vector<SpecKind> GroupSpecs(std::vector<CacheSpec> specs, const PagingOptions& options,
                                 bool packs_pages);

}  // namespace kvsim::internal
