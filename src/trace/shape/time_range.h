#pragma once

#include "kvsim/trace.h"
#include "kvsim/trace_shape.h"

namespace kvsim::internal {

// The requests that arrive from the start to the end that `options` give. Throws Error.
Trace CutToRange(const Trace& trace, const ShapeOptions& options);

}  // namespace kvsim::internal
