#pragma once

#include <memory>

#include "kvsim/run.h"

namespace kvsim::internal {

// As Run, for a study: it leaves the JSON `summary` unwritten.
RunResult Simulate(std::shared_ptr<const Trace> trace, const Settings& settings,
                   ReplayOptions options);

}  // namespace kvsim::internal
