#pragma once

#include <optional>
#include <vector>

#include "kvsim/units.h"

namespace kvsim::internal {

// Contiguous regions whose sizes are powers of two.
class BuddyAllocator {
 public:
  struct Region {
    Blocks start = 0;
    Blocks size = 0;
  };

  // The space starts as regions of `largest` blocks; the rest is cut into falling powers of two.
  BuddyAllocator(Blocks capacity, Blocks largest);

  // Cuts `size` blocks from the smallest free region that has them.
  std::optional<Region> Take(Blocks size);
  void Return(Region region);

 private:
  std::vector<Blocks>& FreeStarts(Blocks size);

  Blocks largest_;
  Blocks untouched_;                       // regions of the largest size that are in no list yet
  std::vector<std::vector<Blocks>> free_;  // by log2 of the size, the latest last
};

}  // namespace kvsim::internal
