#pragma once

#include <string_view>

namespace kvsim::internal {

// A file compiled into the program by kvsim_embed, in tools/cmake/embed.cmake.
struct EmbeddedFile {
  std::string_view name;  // without its folder
  std::string_view text;
};

}  // namespace kvsim::internal
