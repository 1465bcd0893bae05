#pragma once

#include <cstdint>
#include <memory>

#include "cache/cover.h"
#include "cache/eviction.h"
#include "cache/named_blocks.h"
#include "cache/path.h"
#include "cache/pool.h"

namespace kvsim::internal {

// A prefix cache with no clock and no duplicates: what hit-rate curves measure, and what routers
// keep as their picture of a replica. It grows until it is trimmed.
class BlockStore {
 public:
  BlockStore(Tokens block_size, std::unique_ptr<EvictionPolicy> eviction);

  Pool& pool() { return pool_; }

  // How many of the path's first `blocks` are resident, up to the first that is not.
  Blocks Match(const Path& path, Blocks blocks);
  // Makes the path's first `blocks` resident, and has `pins` hold them. Returns Match from before.
  Blocks Pin(const Path& path, Blocks blocks, NamedBlocks& pins);
  // The same, and releases them last to first.
  Blocks Insert(const Path& path, Blocks blocks);
  // Evicts until no more than `capacity` unpinned blocks are left.
  void Trim(Blocks capacity);

 private:
  Pool pool_;
  Cover cover_;
  NamedBlocks inserted_;
  std::int64_t insertions_ = 0;
};

}  // namespace kvsim::internal
