#pragma once

#include <algorithm>
#include <cstdint>
#include <list>

#include "base/count.h"
#include "cache/block_tables.h"
#include "cache/hashed_blocks.h"
#include "cache/pool.h"

namespace kvsim::internal {

// The blocks, in no table, to which a step saves states from inside a prefill. They are held while
// their step is planned or, where a load could overwrite them, until it settles. Mirrors
// MambaManager.prepare_prefill_checkpoint and Scheduler._free_cow_retained_blocks.
class DetachedCheckpoints {
 public:
  bool empty() const { return planned_.empty() && kept_.empty(); }
  BlockCount kept() const { return std::ssize(kept_); }
  BlockCount PlannedFor(const BlockTables& writer) const {
    return std::ranges::count(planned_, &writer, &Checkpoint::writer);
  }

  // Where the caller is to store one block of this plan.
  HashedBlocks& Add(const BlockTables& writer, int group);
  // The step will not run for `writer`, so its blocks become free.
  void Discard(Pool& pool, const BlockTables& writer);
  // This plan's blocks become cached once `steps` steps have settled.
  void EndPlan(Pool& pool, std::int64_t steps);
  // Returns whether it released any.
  bool SettleStep(Pool& pool);

 private:
  struct Checkpoint {
    const BlockTables* writer = nullptr;
    int group = 0;
    std::int64_t steps_left = 0;
    HashedBlocks block;
  };

  bool ReleaseDue(Pool& pool);

  // Lists, since HashedBlocks must not move.
  std::list<Checkpoint> planned_;
  std::list<Checkpoint> kept_;
};

}  // namespace kvsim::internal
