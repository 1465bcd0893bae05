#pragma once

#include <string>
#include <vector>

#include "kvsim/trace.h"
#include "kvsim/units.h"

namespace kvsim::internal {

// Prefix hits against cache size, with no clock, by the rules under "curve" in docs/studies.md.

struct CurveQuery {
  Tokens block_size = 0;
  std::string eviction;
  std::vector<Blocks> capacities;
};

// The tokens hit at each capacity. Throws Error for an unknown policy.
std::vector<Tokens> CurveHits(const Trace& trace, const CurveQuery& query);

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
