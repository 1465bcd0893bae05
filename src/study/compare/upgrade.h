// What a comparison of an engine's releases says about upgrading.
#pragma once

#include <span>

#include "kvsim/compare.h"

namespace kvsim::internal {

// Whether the release is all that varies.
bool ComparesReleases(const Comparison& comparison);

// If only the release varies, opens the verdict with what going from the oldest to the newest does,
// and notes the defaults that move. `jobs` made the runs.
void ExplainUpgrade(std::span<const Job> jobs, Comparison& comparison);

}  // namespace kvsim::internal
