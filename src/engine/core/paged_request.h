#pragma once

#include "cache/block_tables.h"
#include "engine/core/active_request.h"

namespace kvsim::internal {

struct OffloadState;

// A request whose tokens are in a paged cache.
struct PagedRequest : ActiveRequest {
  // Blocks that it fills over a link while it waits.
  struct Load {
    TokenCount hit;     // on the GPU, where the load begins
    TokenCount tokens;  // where it ends; 0 if there is none
    SimTime end;
    BlockCount remainder;  // that it will need beyond these
  };

  bool is_loading() const { return load.tokens > 0; }

  BlockTables tables;
  Load load;
  BlockCount parked_blocks;  // that it holds for a transfer, or until an open step has settled
  std::int64_t lone_preemptions = 0;  // by itself, in a row, with no token gained
  std::int64_t arrival_order = 0;     // as in RequestView
  bool may_load = true;
  bool is_owed_blocks = false;      // loads leave room for the rest of its prefill
  bool keeps_blocks = false;        // it has ended, and a transfer or an open step still reads them
  OffloadState* offload = nullptr;  // once it has been looked up in CPU memory
};

inline PagedRequest& Paged(ActiveRequest& request) { return static_cast<PagedRequest&>(request); }
inline const PagedRequest& Paged(const ActiveRequest& request) {
  return static_cast<const PagedRequest&>(request);
}

}  // namespace kvsim::internal
