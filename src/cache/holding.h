#pragma once

#include <cstdint>
#include <vector>

#include "cache/kind_rules.h"
#include "cache/named_blocks.h"
#include "cache/path.h"

namespace kvsim::internal {

// The shape of a request's block tables for one kind. All groups of a kind have the same.
struct TableShape {
  Position first = 0;  // the lowest position that is not a hole
  Position length = 0;
  Position cursor = 0;           // naming has passed the positions below it
  std::vector<Position> states;  // of a state kind, whose table is sparse: the positions held
};

// All that one request holds in a KvCache.
struct Holding {
  Path path;
  std::vector<TableShape> shapes;  // by kind
  std::vector<NamedBlocks> named;  // by group
  Blocks reserved = 0;             // taken ahead; its tables grow from these first

  Boundaries boundaries{};
  std::int64_t admission = 0;  // counts admissions to its cache
  std::int64_t started = 0;    // the count when it first took blocks; earlier if it had to load
  Tokens nameable = 0;         // the blocks below have names, or get them when they are let go

  // Until one of these is reached, the request need not call the cache at all.
  Tokens room = 0;          // the tokens that its tables cover
  Tokens next_drop = 0;     // the settled tokens at which it next drops a block
  Tokens next_publish = 0;  // the nameable tokens at which it next names a block that others see
};

}  // namespace kvsim::internal
