#pragma once

#include <string>
#include <vector>

#include "kvsim/run.h"

namespace kvsim::internal {

// The allocated bytes after the warm-up, split into payload and waste, for a terminal. `lines`
// includes the key and the time axis.
std::vector<std::string> TextChart(const RunResult& run, int lines);

}  // namespace kvsim::internal
