// Searching the caches of a model's own layers.
#pragma once

#include <algorithm>

#include "kvsim/layout.h"

namespace kvsim::internal {

inline constexpr std::int64_t kMaxCachesInLayer = 16;

// The first that passes `test`, or null.
template <typename Test>
const LayerCache* FindCache(const Layout& layout, Test test) {
  for (const Layer& layer : layout.layers) {
    const auto found = std::ranges::find_if(layer, test);
    if (found != layer.end()) return &*found;
  }
  return nullptr;
}

template <typename Test>
bool AnyCache(const Layout& layout, Test test) {
  return FindCache(layout, test) != nullptr;
}

inline bool HasIndex(const LayerCache& cache) { return cache.index_dim > 0; }
inline bool IsState(const LayerCache& cache) { return cache.retention == Retention::kState; }

}  // namespace kvsim::internal
