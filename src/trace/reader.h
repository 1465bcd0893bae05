#pragma once

#include <string>
#include <vector>

#include "kvsim/trace_reader.h"

namespace kvsim::internal {

// As ReadTrace, for a caller that shares the trace with nobody and so may change it.
Trace ReadOwnTrace(const std::vector<std::string>& paths, const ReadOptions& options);

}  // namespace kvsim::internal
