// Huge pages for the arrays of a long trace. Faulting small ones in, and missing the TLB, take up
// to a quarter of the time to read it.
#pragma once

#include <sys/mman.h>

#include <cstddef>
#include <memory>
#include <vector>

namespace kvsim::internal {

inline void AskForHugePages(void* start, std::size_t bytes) {
  constexpr std::size_t kHugePage = std::size_t{2} << 20;
  if (std::align(kHugePage, kHugePage, start, bytes) != nullptr) {
    madvise(start, bytes - bytes % kHugePage, MADV_HUGEPAGE);  // only advice, so it may fail
  }
}

template <typename T>
void ReserveLarge(std::vector<T>& items, std::size_t count) {
  items.reserve(count);
  AskForHugePages(items.data(), items.capacity() * sizeof(T));
}

// For containers that do not show their storage.
template <typename T>
struct LargeAllocator : std::allocator<T> {
  using std::allocator<T>::allocator;

  T* allocate(std::size_t count) {
    T* const items = std::allocator<T>::allocate(count);
    AskForHugePages(items, count * sizeof(T));
    return items;
  }
};

}  // namespace kvsim::internal
