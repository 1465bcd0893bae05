#pragma once

#include "kvsim/json.h"
#include "kvsim/run_summary.h"
#include "kvsim/settings.h"
#include "kvsim/trace.h"

namespace kvsim::internal {

// The `trace` of other commands' results.
TraceSummary TraceOrigin(const Trace& trace);

// The document that the `kvsim trace` commands print. `command` picks the settings to list.
Json DescribeTrace(const Trace& trace, const Settings& settings, Commands command);

}  // namespace kvsim::internal
