#pragma once

#include <cstdint>
#include <memory>

#include "base/count.h"
#include "cache/eviction.h"
#include "cache/hashed_blocks.h"
#include "cache/matched_blocks.h"
#include "cache/path.h"
#include "cache/pool.h"

namespace kvsim::internal {

// A prefix cache with no clock and no duplicates: what hit-rate curves measure, and what routers
// keep as their picture of a replica. It grows until it is trimmed.
class BlockStore {
 public:
  BlockStore(TokenCount block_size, std::unique_ptr<EvictionPolicy> eviction);

  Pool& pool() { return pool_; }

  // Makes the path's first `blocks` resident, and has `pins` hold them. Returns how many were
  // resident before, up to the first that was not.
  BlockCount Pin(const Path& path, BlockCount blocks, HashedBlocks& pins);
  // The same, and releases them last to first.
  BlockCount Insert(const Path& path, BlockCount blocks);
  // Evicts until no more than `capacity` unpinned blocks are left.
  void Trim(BlockCount capacity);

 private:
  Pool pool_;
  MatchedBlocks matched_;
  HashedBlocks inserted_;
  std::int64_t insertions_ = 0;
};

}  // namespace kvsim::internal
