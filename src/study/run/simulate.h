#pragma once

#include "kvsim/batch.h"

namespace kvsim::internal {

// As Run, for a study: it leaves the JSON `summary` unwritten.
RunResult Simulate(const Job& job, ReplayOptions options);

}  // namespace kvsim::internal
