// Named blocks are kept as ranges, so that cost follows events and not the number of blocks.
#pragma once

#include <algorithm>
#include <cstdint>

#include "kvsim/trace.h"
#include "kvsim/units.h"

namespace kvsim::internal {

// A place in a block table: position i covers tokens [i B, (i + 1) B).
using Position = std::int64_t;

struct Range {
  Position begin = 0;
  Position end = 0;

  Blocks size() const { return end - begin; }
  bool empty() const { return end <= begin; }
  Range Within(Range other) const {
    return {std::max(begin, other.begin), std::min(end, other.end)};
  }
};

// A chain has gained or lost the names of blocks that end after `above` tokens.
struct Renaming {
  ChainId chain = kNoChain;
  Tokens above = 0;
};

struct Extent;

// The extents of one chain in one group, in the order in which they were named. They may overlap:
// the first that covers a position is the one that a look-up finds.
struct Shelf {
  Extent* first = nullptr;
  Extent* last = nullptr;
  ChainId chain = kNoChain;
  int group = 0;
};

struct QueueLink {
  QueueLink* older = nullptr;
  QueueLink* newer = nullptr;
};

// Named blocks at consecutive positions, with the same holders and the same history.
struct Extent : QueueLink {
  Shelf* shelf = nullptr;
  Extent* prev = nullptr;  // on the shelf
  Extent* next = nullptr;
  std::int32_t begin = 0;
  std::int32_t end = 0;
  std::int32_t holders = 0;
  std::int32_t uses = 0;     // how often it has been attached to, naming included
  std::int64_t created = 0;  // the admission that computed it

  // Only in a pool that evicts whole leaves.
  Extent* parent = nullptr;
  std::int64_t last_access = 0;
  std::int32_t children = 0;
  bool fused = false;  // it and its only child are one node of the tree

  Range range() const { return {begin, end}; }
  Blocks size() const { return end - begin; }
};

}  // namespace kvsim::internal
