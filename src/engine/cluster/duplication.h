#pragma once

#include <span>

#include "cache/pool.h"
#include "cache/radix/radix_tree.h"
#include "kvsim/engine_config.h"

namespace kvsim::internal {

// The blocks that one pool could have served alone: for each name, the pools that have it beyond
// the first.
Blocks DuplicatedBlocks(std::span<const Pool* const> pools);
// The same for radix trees.
Bytes DuplicatedBytes(std::span<const RadixTree* const> trees, const SlotPools& pools,
                      const Trace& trace, bool reuse_outputs);

}  // namespace kvsim::internal
