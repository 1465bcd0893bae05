#pragma once

#include <cstdint>
#include <vector>

#include "cache/cover.h"
#include "cache/extent.h"
#include "cache/path.h"
#include "cache/pool.h"

namespace kvsim::internal {

// Whether holding a block counts as a use of it, for eviction policies that count.
enum class Use : bool { kNo, kYes };

// The named blocks in one request's table for one group. Blocks are added in order of position.
class NamedBlocks {
 public:
  // Holds what `cover` found in `range`.
  void Attach(Pool& pool, const Cover& cover, Range range, Use use = Use::kYes);
  // Names the unnamed blocks that the request holds at `range`, even if that makes duplicates.
  void Name(Pool& pool, const Path& path, int group, Range range, std::int64_t created);
  // The same without duplicates: where `cover` found the name in use, the request holds that block
  // instead and frees its own.
  void Merge(Pool& pool, const Path& path, int group, const Cover& cover, Range range,
             std::int64_t created);
  // Releases those below `end`, last position first. Returns how many.
  Blocks ReleaseBelow(Pool& pool, Position end) {
    return runs_.empty() || runs_.front().begin >= end ? 0 : ReleaseRuns(pool, end);
  }

 private:
  // Positions [begin, top->end). Splits may have cut it into several extents, which then lie just
  // before `top` on its shelf.
  struct Run {
    Extent* top;
    Position begin;
  };

  Blocks ReleaseRuns(Pool& pool, Position end);

  std::vector<Run> runs_;
};

}  // namespace kvsim::internal
