#pragma once

#include "kvsim/fit.h"

namespace kvsim::internal {

// The document that `kvsim fit --json` prints. `run` is any run of the first of the candidates,
// which came from `sweep`.
Json FitJson(const FitFindings& fit, const RunSummary& run, const Sweep& sweep);

}  // namespace kvsim::internal
