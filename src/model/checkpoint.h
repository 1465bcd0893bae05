// A model's folder on disk.
#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "kvsim/layout.h"
#include "model/fields.h"

namespace kvsim::internal {

// The snapshot of "org/name" in the local Hugging Face cache, if it has a config.json.
std::optional<std::filesystem::path> FindInHubCache(const std::string& id);

// Replaces the estimate of the weights by the size of the safetensors in `folder`, if it has any.
void MeasureWeights(const std::filesystem::path& folder, const Fields& config, Layout& layout);

}  // namespace kvsim::internal
