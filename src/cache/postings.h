// What a change to block tables adds to the UsageCounters.
#pragma once

#include "base/count.h"
#include "cache/kind_rules.h"
#include "cache/usage_counters.h"

namespace kvsim::internal {

// Books a change to the tables of one kind: to their length, and to the blocks that each holds.
inline void Post(UsageCounters& counters, const KindRules& kind, Position positions,
                 BlockCount held) {
  counters.entries += positions * kind.groups;
  counters.references += held * kind.groups;
  if (kind.is_state()) {
    counters.states += held * kind.payload;
  } else {
    counters.slots += positions * kind.block_size * kind.payload;
    counters.holes += (positions - held) * kind.block_size * kind.payload;
  }
}

// Books that tables of a kind hold `added` more blocks for drafts. An attention table has them
// among its positions, and a state table on top of those.
inline void PostForDrafts(UsageCounters& counters, const KindRules& kind, BlockCount added) {
  if (!kind.is_state()) Post(counters, kind, -added, -added);
  counters.entries += added * kind.groups;
  counters.reserved += added * kind.groups;
}

}  // namespace kvsim::internal
