#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "base/count.h"
#include "cache/extent.h"
#include "cache/extent_list.h"
#include "cache/path.h"
#include "cache/pool.h"

namespace kvsim::internal {

// The blocks that a look-up finds in one group for a range of a path. Valid until the path's chains
// change.
class MatchedBlocks {
 public:
  void Find(const Pool& pool, const Path& path, int group, Range range);

  // Calls visit(list, positions) for the present parts of `range`, in order.
  template <typename Visit>
  void ForEachPresent(Visit visit, Range range = {0, kNever}) const {
    for (const Leg& leg : legs_) {
      for (Range rest = leg.range.Within(range); !rest.empty();) {
        const Range present = leg.list->FirstPresent(rest);
        if (!present.empty()) visit(*leg.list, present);
        rest.begin = present.end;
      }
    }
  }
  // Calls visit(extent, positions) for the same, extent by extent.
  template <typename Visit>
  void ForEachExtent(Range range, Visit visit) const {
    for (const Leg& leg : legs_) {
      const Range wanted = leg.range.Within(range);
      if (wanted.empty()) continue;
      for (const auto& [extent, end] : leg.list->found().subspan(leg.list->IndexAt(wanted.begin))) {
        if (extent->begin >= wanted.end) break;
        visit(*extent, extent->range().Within(wanted));
      }
    }
  }

  // Where the present run that starts at `from` ends.
  Position RunEnd(Position from) const;
  // The highest multiple of `stride`, up to `limit`, whose last `needed` positions (all, if it has
  // fewer) are present.
  Position HighestWindowEnd(Position limit, BlockCount needed, BlockCount stride) const;
  // The present blocks in `range` that nobody holds.
  BlockCount CountIdle(Range range) const;

 private:
  struct Leg {
    ExtentList* list;
    Range range;
  };

  std::vector<Leg> legs_;
};

}  // namespace kvsim::internal
