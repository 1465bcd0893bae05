#include "settings/sources.h"

#include <filesystem>

namespace kvsim {

std::string NextTo(const std::string& file, const Setting& row, const std::string& text) {
  if (!row.path || text.empty()) return text;
  const std::filesystem::path folder = std::filesystem::path(file).parent_path();
  std::error_code error;
  // A policy is named FILE:CLASS.
  const bool there = exists(folder / text.substr(0, text.rfind(':')), error);
  return there ? (folder / text).string() : text;
}

}  // namespace kvsim
