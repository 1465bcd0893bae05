// How far the roofline has been from real GPUs, on measurements that it was not fitted to.
#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "kvsim/run_summary.h"
#include "model/step_time/work.h"

namespace kvsim::internal {

// The deployments whose errors are pooled, such as "experts on nvidia".
std::string ErrorClassOf(const Work& work);

// All that could set `work` apart from the measurements, such as "h100" or "pipeline parallelism".
std::vector<std::string> TraitsOf(const Work& work);

// Those of `traits` that no measurement had.
std::vector<std::string> Unmeasured(std::vector<std::string> traits);

// The ranges of the class of `work`, wider for each of up to two traits that were never measured.
ExpectedRange ExpectedRangeOf(const Work& work, std::size_t unmeasured);

}  // namespace kvsim::internal
