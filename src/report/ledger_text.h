// The ledger for a terminal. Each function returns lines without their newlines.
#pragma once

#include <string>
#include <vector>

#include "kvsim/run.h"

namespace kvsim::internal {

// The mean, and the moment of peak allocation. The figures add up as they are shown.
std::vector<std::string> LedgerLines(const RunResult& run);

// Logical against allocated bytes over time, as tall as the ledger.
std::vector<std::string> ChartLines(const RunResult& run);

}  // namespace kvsim::internal
