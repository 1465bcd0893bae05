#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "kvsim/layout.h"

namespace kvsim::internal {

struct ModelFile {
  std::filesystem::path path;
  std::string name;  // for a file that gives none
};

// The config or the layout file that --model names, on disk or in the Hub cache.
std::optional<ModelFile> FindModelFile(const std::string& model);

// Reads the text of a layout file. `origin` stands for its path in errors. Throws Error.
Layout ParseLayout(const std::string& origin, std::string text);

}  // namespace kvsim::internal
