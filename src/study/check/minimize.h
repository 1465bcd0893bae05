// Delta debugging over the requests of a trace.
#pragma once

#include <functional>
#include <memory>

#include "kvsim/trace.h"

namespace kvsim::internal {

// A part of `trace` that still `fails`, and that stops failing if any one request is removed.
// `fails` is called from several threads; the result does not depend on how many.
// REQUIRES: fails(trace).
std::shared_ptr<const Trace> Minimize(
    std::shared_ptr<const Trace> trace,
    const std::function<bool(const std::shared_ptr<const Trace>&)>& fails, int threads);

}  // namespace kvsim::internal
