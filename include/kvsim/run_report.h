#pragma once

#include <string>

#include "kvsim/run.h"

namespace kvsim {

// One screen for a person: what was simulated, the ledger, hits, preemptions and latency.
std::string TextReport(const RunResult& run);

}  // namespace kvsim
