// Who held the most at one moment, from a replay's holdings.
#pragma once

#include <optional>
#include <string>

#include "kvsim/run.h"

namespace kvsim::internal {

// The holders at the peak of allocation, and in each burst of preemptions.
HoldersSummary SummarizeHolders(const RunResult& run, const Holdings& holdings);

// On one replica, or on all. What changes at `time` has changed.
Holders HoldersAt(const RunResult& run, const Holdings& holdings, Nanos time,
                  std::optional<int> replica);

// "batch holds 81.2% in 60 requests, chat 18.8% in 9; the largest are a-17 (1.20 GiB), ..."
std::string HoldersText(const Holders& holders);

}  // namespace kvsim::internal
