// Models for tests: written out in place, or from the public data beside the checkout.
#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <filesystem>
#include <string>

#include "kvsim/error.h"
#include "kvsim/layout.h"
#include "scratch_folder.h"

namespace kvsim::internal {

inline std::filesystem::path SharedPath(const std::string& name) {
  return std::filesystem::path(KVSIM_SOURCE_DIR) / ".." / "shared" / name;
}

inline Layout LayoutFromText(const std::string& text) {
  return LoadLayout(ScratchFolder().Write("model.json", text));
}

inline auto ThrowsErrorWith(const std::string& words) {
  return testing::ThrowsMessage<Error>(testing::HasSubstr(words));
}

}  // namespace kvsim::internal
