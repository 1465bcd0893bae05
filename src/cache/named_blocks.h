#pragma once

#include <cstdint>
#include <vector>

#include "cache/cover.h"
#include "cache/extent.h"
#include "cache/path.h"
#include "cache/pool.h"

namespace kvsim::internal {

// The hashed blocks in one request's table for one group. It must not move while it holds any that
// were added by Name.
class NamedBlocks {
 public:
  // Holds what `cover` found in `range`. REQUIRES: that lies above all that it holds.
  void Attach(Pool& pool, const Cover& cover, Range range, std::int64_t owner, Use use = Use::kYes);
  // Hashes the blocks that the request holds at `range`, even if that makes duplicates.
  void Name(Pool& pool, const Path& path, int group, Range range, const Origin& origin);
  // The same without duplicates: where `cover` found the hash in use, the request holds that block
  // instead and frees its own.
  void Merge(Pool& pool, const Path& path, int group, const Cover& cover, Range range,
             const Origin& origin);

  bool Contains(Position position) const;
  // Counts its holder as parked (+1), or as running again (-1).
  void Park(Pool& pool, int change) const;
  // Releases those in `range`, last position first. Returns how many.
  Blocks Release(Pool& pool, Range range) {
    const bool has_none = runs_.empty() || runs_.front().range.begin >= range.end;
    return has_none ? 0 : Remove(pool, range, &Pool::Release);
  }
  // See Pool::Discard.
  void Discard(Pool& pool, Range range) { Remove(pool, range, &Pool::Discard); }
  Blocks ReleaseBelow(Pool& pool, Position end) { return Release(pool, {0, end}); }

 private:
  struct Run {
    Shelf* shelf;
    Range range;
  };

  using LetGo = void (Pool::*)(Shelf&, Range, const QueueLink&);

  void Add(Shelf& shelf, Range range);
  Blocks Remove(Pool& pool, Range range, LetGo let_go);
  Extent* Top() const { return runs_.back().shelf->At(runs_.back().range.end - 1); }

  std::vector<Run> runs_;  // in order of position
  QueueLink duplicates_;
};

}  // namespace kvsim::internal
