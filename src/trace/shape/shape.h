#pragma once

#include "kvsim/trace_shape.h"

namespace kvsim::internal {

// As ShapeTrace, without a copy of the whole trace.
Trace ShapeOwnTrace(Trace trace, const ShapeOptions& options);

}  // namespace kvsim::internal
