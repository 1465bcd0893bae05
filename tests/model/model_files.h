// Models for tests: written out in place, or from the public data beside the checkout.
#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <string>

#include "kvsim/error.h"
#include "kvsim/layout.h"

namespace kvsim {

inline std::filesystem::path SharedPath(const std::string& name) {
  return std::filesystem::path(KVSIM_SOURCE_DIR) / ".." / "shared" / name;
}

// A folder that is removed with all in it.
class ModelFolder {
 public:
  ModelFolder() {
    std::string name = testing::TempDir() + "kvsim-model-XXXXXX";
    path_ = mkdtemp(name.data());
  }
  ModelFolder(const ModelFolder&) = delete;
  ModelFolder& operator=(const ModelFolder&) = delete;
  ~ModelFolder() { std::filesystem::remove_all(path_); }

  std::string path() const { return path_; }

  std::string Write(const std::string& name, const std::string& text) const {
    std::filesystem::create_directories((path_ / name).parent_path());
    std::ofstream(path_ / name) << text;
    return path_ / name;
  }

 private:
  std::filesystem::path path_;
};

inline Layout LayoutFromText(const std::string& text) {
  return LoadLayout(ModelFolder().Write("model.json", text));
}

inline auto ThrowsErrorWith(const std::string& words) {
  return testing::ThrowsMessage<Error>(testing::HasSubstr(words));
}

}  // namespace kvsim
