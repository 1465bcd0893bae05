#pragma once

#include <span>

#include "kvsim/compare.h"

namespace kvsim::internal {

// The document that `kvsim compare --json` prints. `jobs` made the runs, from `sweep`.
Json CompareJson(const Comparison& comparison, std::span<const Job> jobs, const Sweep& sweep);

}  // namespace kvsim::internal
