#pragma once

#include <cstdint>
#include <utility>
#include <vector>

#include "base/count.h"
#include "cache/extent.h"
#include "cache/matched_blocks.h"
#include "cache/path.h"
#include "cache/pool.h"

namespace kvsim::internal {

// The hashed blocks in one request's table for one group. It must not move while it holds any that
// were added by Store.
class HashedBlocks {
 public:
  // Holds what `matched` found in `range`. REQUIRES: that lies above all that it holds.
  void Attach(Pool& pool, const MatchedBlocks& matched, Range range, std::int64_t owner);
  // Hashes the blocks that the request holds at `range`, even if that makes duplicates.
  void Store(Pool& pool, const Path& path, int group, Range range, const Origin& origin);
  // The same without duplicates: where `matched` found the hash in use, the request holds that
  // block instead and frees its own.
  void Merge(Pool& pool, const Path& path, int group, const MatchedBlocks& matched, Range range,
             const Origin& origin);

  bool empty() const { return runs_.empty(); }
  // From its lowest to its highest. REQUIRES: !empty().
  Range range() const { return {runs_.front().range.begin, runs_.back().range.end}; }
  bool Contains(Position position) const;
  // Whether they run from `first` without a gap.
  bool AreAllFrom(Position first) const;
  // Whether any has another holder. Errs only towards true.
  bool MayBeShared() const;
  // Counts its holder as parked (+1), or as running again (-1).
  void Park(Pool& pool, int change) const;
  // Releases those in `range`, last position first. Returns how many.
  BlockCount Release(Pool& pool, Range range) {
    if (runs_.empty() || runs_.front().range.begin >= range.end) return 0;
    Run& lowest = runs_.front();
    if (range.begin > lowest.range.begin || range.end >= lowest.range.end)
      return ReleaseAny(pool, range);
    // A window has moved on within its lowest run.
    const Range left = {std::exchange(lowest.range.begin, range.end), range.end};
    if (duplicates_.newer != nullptr || !pool.TryMoveEdge(*lowest.list, left))
      pool.Release(*lowest.list, left, duplicates_);
    return left.size();
  }
  // Fetches what releasing its lowest blocks will most likely read. Done for several groups in a
  // row, their waits for memory overlap.
  void Prefetch() const {
    if (runs_.empty()) return;
    const auto found = runs_.front().list->found();
    if (!found.empty()) __builtin_prefetch(found.back().extent);
  }
  // See Pool::Discard.
  void Discard(Pool& pool, Range range);
  // See Pool::HandOver. It is done for those below `end`.
  void HandOver(Pool& pool, Position end, QueueLink& place);
  BlockCount ReleaseAll(Pool& pool);

 private:
  struct Run {
    ExtentList* list;
    Range range;
  };

  void Add(ExtentList& list, Range range);
  BlockCount ReleaseAny(Pool& pool, Range range);
  template <typename LetGo>
  BlockCount Remove(Range range, LetGo let_go);

  std::vector<Run> runs_;  // in order of position
  QueueLink duplicates_;
};

}  // namespace kvsim::internal
