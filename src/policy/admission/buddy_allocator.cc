#include "policy/admission/buddy_allocator.h"

#include <bit>
#include <cstdint>

namespace kvsim::internal {

BuddyAllocator::BuddyAllocator(Blocks capacity, Blocks largest)
    : largest_(largest),
      untouched_(capacity / largest),
      free_(std::bit_width(static_cast<std::uint64_t>(largest))) {
  Blocks start = untouched_ * largest;
  for (Blocks size = largest / 2; size > 0; size /= 2) {
    if (start + size > capacity) continue;
    FreeStarts(size).push_back(start);
    start += size;
  }
}

std::vector<Blocks>& BuddyAllocator::FreeStarts(Blocks size) {
  return free_[std::countr_zero(static_cast<std::uint64_t>(size))];
}

std::optional<BuddyAllocator::Region> BuddyAllocator::Take(Blocks size) {
  if (FreeStarts(largest_).empty() && untouched_ > 0) {
    FreeStarts(largest_).push_back(--untouched_ * largest_);
  }
  Blocks found = size;
  while (found <= largest_ && FreeStarts(found).empty()) found *= 2;
  if (found > largest_) return std::nullopt;

  const Blocks start = FreeStarts(found).back();
  FreeStarts(found).pop_back();
  for (found /= 2; found >= size; found /= 2) FreeStarts(found).push_back(start + found);
  return Region{start, size};
}

void BuddyAllocator::Return(Region region) {
  while (region.size < largest_ &&
         std::erase(FreeStarts(region.size), region.start ^ region.size) > 0) {
    region = {region.start & ~region.size, 2 * region.size};
  }
  FreeStarts(region.size).push_back(region.start);
}

}  // namespace kvsim::internal
