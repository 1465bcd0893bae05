#include "study/check/minimize.h"

#include <algorithm>
#include <numeric>
#include <vector>

#include "kvsim/trace_shape.h"
#include "study/batch/parallel.h"

namespace kvsim::internal {
namespace {

// REQUIRES: some request is left.
std::shared_ptr<const Trace> WithoutRequests(const Trace& trace, std::size_t from, std::size_t to) {
  std::vector<RequestId> kept(trace.requests.size());
  std::iota(kept.begin(), kept.end(), 0);
  kept.erase(kept.begin() + static_cast<std::ptrdiff_t>(from),
             kept.begin() + static_cast<std::ptrdiff_t>(to));
  return std::make_shared<const Trace>(SubTrace(trace, kept));
}

}  // namespace

std::shared_ptr<const Trace> Minimize(
    std::shared_ptr<const Trace> trace,
    const std::function<bool(const std::shared_ptr<const Trace>&)>& fails, int threads) {
  // Tries to drop each run of `width` requests, last first. Threads try the next few runs at once,
  // and the first success among them is the one that a single thread would have taken.
  const auto sweep = [&](std::size_t width) {
    for (std::size_t end = trace->requests.size(); end > 0 && trace->requests.size() > width;) {
      const auto edge = [&](std::size_t runs) { return end - std::min(end, runs * width); };
      std::vector<std::shared_ptr<const Trace>> tries(
          std::min(ThreadCount(threads), (end + width - 1) / width));
      ParallelFor(tries.size(), threads, [&](std::size_t i) {
        auto rest = WithoutRequests(*trace, edge(i + 1), edge(i));
        if (fails(rest)) tries[i] = std::move(rest);
      });
      std::size_t tried = 0;
      while (tried + 1 < tries.size() && !tries[tried]) ++tried;
      if (tries[tried]) trace = tries[tried];
      end = edge(tried + 1);
    }
  };
  for (std::size_t width = trace->requests.size() / 2; width > 1; width /= 2) sweep(width);
  for (std::size_t before = 0; before != trace->requests.size();) {
    before = trace->requests.size();
    sweep(1);
  }
  return trace;
}

}  // namespace kvsim::internal
