#pragma once

#include <cstddef>

#include "absl/functional/function_ref.h"

namespace kvsim::internal {

// `threads` itself, or for 0 the number of cores.
std::size_t ThreadCount(int threads);

// Calls `work` with each index below `count`, on the calling thread and others. After an exception
// no new call starts, and the exception of the lowest index reaches the caller.
void ParallelFor(std::size_t count, int threads, absl::FunctionRef<void(std::size_t)> work);

}  // namespace kvsim::internal
