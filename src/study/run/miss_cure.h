#pragma once

#include <optional>

#include "kvsim/run.h"

namespace kvsim::internal {

// The cause that costs the most hits, of those that a setting can cure in this run. Nothing if none
// costs half a percent of the prompt tokens.
std::optional<MissCure> LargestCurableMiss(const RunResult& run, const RunSummary& summary);

}  // namespace kvsim::internal
