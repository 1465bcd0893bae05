// How SGLang stores a model: a pool of slots for full layers, one for windows and one for states.
#pragma once

#include "kvsim/layout.h"
#include "kvsim/paging.h"
#include "kvsim/sglang_config.h"

namespace kvsim::internal {

struct SlotPaging {
  SlotPools pools;  // with each slot's bytes, and no slots yet
  // A kind for each pool. A block is the largest size that divides a page of each.
  Paging paging;
};

// Of the pipeline stage whose tokens take the most. Throws Error.
SlotPaging PageIntoSlots(const Layout& layout, PagingOptions options);

}  // namespace kvsim::internal
