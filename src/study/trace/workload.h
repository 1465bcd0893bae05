// From settings to the trace that is replayed.
#pragma once

#include <memory>

#include "kvsim/settings.h"
#include "kvsim/trace.h"
#include "kvsim/trace_reader.h"
#include "kvsim/trace_shape.h"

namespace kvsim::internal {

// Reads the rows of ReadingSettings(), and no others.
ReadOptions ReadOptionsOf(const Settings& settings);
ShapeOptions ShapeOptionsOf(const Settings& settings);

// `trace` under the load that the settings ask for. Throws Error if nothing says when to send.
std::shared_ptr<const Trace> ShapeForReplay(std::shared_ptr<const Trace> trace,
                                            const Settings& settings);

}  // namespace kvsim::internal
