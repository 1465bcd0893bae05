#pragma once

#include <cstddef>

#include "kvsim/batch.h"

namespace kvsim::internal {

// As Run, for a study: it leaves the JSON `summary` unwritten.
RunResult Simulate(const Job& job, ReplayOptions options);

// Packing outcomes costs time, and below this saves little.
inline constexpr std::size_t kFewestPacked = 2'000'000;

// As Run, in the least memory: the trace is shaped in place, and the result has no outcomes.
RunResult RunWithoutOutcomes(Trace trace, const Settings& settings, const ReplayOptions& options,
                             std::size_t fewest_packed = kFewestPacked);

}  // namespace kvsim::internal
