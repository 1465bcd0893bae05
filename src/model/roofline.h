#pragma once

#include <optional>

#include "kvsim/layout.h"
#include "kvsim/step_time.h"
#include "model/gpu.h"

namespace kvsim::internal {

// Step time from a model and a GPU's data sheet, as docs/clock.md derives it. `weights_per_gpu`
// overrides the layout's; with neither, the model is taken to have 8B 16-bit parameters.
StepTime Roofline(const Layout& layout, const PagingOptions& placement, const Gpu& gpu,
                  std::optional<Bytes> weights_per_gpu);

}  // namespace kvsim::internal
