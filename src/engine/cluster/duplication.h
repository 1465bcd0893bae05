#pragma once

#include <span>

#include "cache/pool.h"

namespace kvsim::internal {

// The blocks that one pool could have served alone: for each name, the pools that have it beyond
// the first.
Blocks DuplicatedBlocks(std::span<const Pool* const> pools);

}  // namespace kvsim::internal
