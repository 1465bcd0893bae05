// A model's folder on disk.
#pragma once

#include <filesystem>

#include "kvsim/layout.h"
#include "model/fields.h"

namespace kvsim::internal {

// Replaces the estimate of the weights by the size of the safetensors in `folder`, if it has any.
void MeasureWeights(const std::filesystem::path& folder, const Fields& config, Layout& layout);

}  // namespace kvsim::internal
