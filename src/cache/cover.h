#pragma once

#include <span>
#include <vector>

#include "cache/extent.h"
#include "cache/path.h"
#include "cache/pool.h"

namespace kvsim::internal {

// The named blocks that one group has for a range of a path. Valid until the path's chains change.
class Cover {
 public:
  struct Piece {
    Extent* extent;
    Range range;
  };

  void Find(const Pool& pool, const Path& path, int group, Range range);

  // In order of position, without overlap.
  std::span<const Piece> pieces() const { return pieces_; }

  // Where the present run that starts at `from` ends.
  Position RunEnd(Position from) const;
  // The highest multiple of `stride`, up to `limit`, whose last `needed` positions (all, if it has
  // fewer) are present.
  Position HighestWindowEnd(Position limit, Blocks needed, Blocks stride) const;
  // The present blocks in `range` that nobody holds.
  Blocks CountIdle(Range range) const;

 private:
  Blocks FillGaps(Extent* extent, Range range);

  std::vector<Piece> pieces_;
};

}  // namespace kvsim::internal
