#pragma once

#include <sys/mman.h>

#include <cstddef>
#include <memory>
#include <vector>

namespace kvsim {

// Like reserve(), and asks for huge pages where they fit. Faulting small ones in is a quarter of
// the time that a long trace of short rows takes to read.
template <typename T>
void ReserveLarge(std::vector<T>& items, std::size_t count) {
  constexpr std::size_t kHugePage = std::size_t{2} << 20;
  items.reserve(count);
  void* start = items.data();
  std::size_t bytes = items.capacity() * sizeof(T);
  if (std::align(kHugePage, kHugePage, start, bytes) != nullptr) {
    madvise(start, bytes - bytes % kHugePage, MADV_HUGEPAGE);  // only advice, so it may fail
  }
}

}  // namespace kvsim
