#include "study/batch/parallel.h"

#include <algorithm>
#include <atomic>
#include <exception>
#include <thread>
#include <vector>

namespace kvsim::internal {

std::size_t ThreadCount(int threads) {
  static const std::size_t kCores = std::max(1U, std::thread::hardware_concurrency());
  return threads > 0 ? static_cast<std::size_t>(threads) : kCores;
}

void ParallelFor(std::size_t count, int threads, absl::FunctionRef<void(std::size_t)> work) {
  std::atomic<std::size_t> next = 0;
  std::vector<std::exception_ptr> thrown(count);
  const auto take_turns = [&] {
    for (std::size_t index = next++; index < count; index = next++) {
      try {
        work(index);
      } catch (...) {
        thrown[index] = std::current_exception();
        next = count;
      }
    }
  };
  {
    std::vector<std::jthread> others;
    while (others.size() + 1 < std::min(count, ThreadCount(threads))) {
      others.emplace_back(take_turns);
    }
    take_turns();
  }
  for (const std::exception_ptr& exception : thrown) {
    if (exception) std::rethrow_exception(exception);
  }
}

}  // namespace kvsim::internal
