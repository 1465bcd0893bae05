// The seam for eviction policies.
#pragma once

#include <cstdint>

#include "base/count.h"
#include "kvsim/trace.h"

namespace kvsim::internal {

// Cached blocks that nobody holds. They end after tokens first_end, ..., last_end of their chain.
struct CachedRun {
  ChainId chain = kNoChain;
  TokenCount first_end = 0;
  TokenCount last_end = 0;
  std::int64_t uses = 0;     // how often a request has held them
  std::int64_t created = 0;  // counts admissions
  bool is_copy = false;      // older blocks have the same hashes, and look-ups find those
};

// Ranks blocks as they are released. The lowest rank is evicted first, and within a rank the least
// recently used.
class EvictionPolicy {
 public:
  struct Rank {
    std::int64_t value = 0;
    TokenCount above = 0;  // it holds only for the blocks that end after this token
  };

  // The one thing that a rank may depend on of a block's past. It must not fall as that rises.
  enum class History : std::uint8_t { kNone, kUses, kCreated };

  virtual ~EvictionPolicy() = default;

  // The rank of the run's last block.
  virtual Rank RankOf(const CachedRun& run) const = 0;
  // Whether all blocks have one rank, which spares the pool from asking.
  virtual bool IsUniform() const { return false; }
  virtual History history() const { return History::kNone; }

  virtual void OnStart(RequestId /*request*/) {}
  // Whether blocks of this rank must be ranked again. Only the highest ranks may expire.
  virtual bool HasExpired(std::int64_t /*rank*/) const { return false; }
};

}  // namespace kvsim::internal
