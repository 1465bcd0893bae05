#pragma once

#include "base/count.h"
#include "cache/extent.h"
#include "kvsim/trace.h"

namespace kvsim::internal {

// Hears a cache's KV events: the block hashes that a look-up begins or ceases to find. A duplicate
// of a cached block makes no event, and neither does the eviction of a block that has a duplicate.
// Blocks that only their own request can hit are announced late, when it lets go of them.
class CacheObserver {
 public:
  virtual void OnStored(ChainId chain, int group, Range positions) = 0;
  virtual void OnEvicted(ChainId chain, int group, Range positions) = 0;

 protected:
  ~CacheObserver() = default;
};

}  // namespace kvsim::internal
