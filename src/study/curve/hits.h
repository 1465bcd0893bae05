#pragma once

#include <string>
#include <vector>

#include "kvsim/trace.h"
#include "kvsim/units.h"

namespace kvsim::internal {

// Prefix hits against cache size, with no clock, by the rules under "curve" in docs/studies.md.

// The tokens hit in a cache of `capacity` blocks, kept in the pool that runs use. Throws Error for
// an unknown policy.
Tokens PoolHits(const Trace& trace, Tokens block_size, const std::string& eviction,
                Blocks capacity);

// The same for FIFO, at a cost that does not grow with the length of a session.
Tokens FifoHits(const Trace& trace, Tokens block_size, Blocks capacity);

// The same for LRU at every capacity, from one pass over the trace.
class LruCurve {
 public:
  LruCurve(const Trace& trace, Tokens block_size);

  Tokens HitTokens(Blocks capacity) const;
  Tokens ideal_hit_tokens() const { return HitTokens(distinct_blocks_); }
  // The smallest capacity that hits this many tokens. REQUIRES: some capacity does.
  Blocks CapacityFor(Tokens hit_tokens) const;

 private:
  // Blocks that were used again when they lay just below `depth` newer ones.
  struct Reuse {
    Blocks depth;
    Blocks count;
  };

  Tokens block_size_;
  Blocks distinct_blocks_ = 0;
  std::vector<Reuse> reuses_;
};

}  // namespace kvsim::internal
