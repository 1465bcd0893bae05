#pragma once

#include <fnmatch.h>

#include <algorithm>
#include <string>
#include <string_view>

#include "base/text.h"

namespace kvsim::internal {

// Whether `word` is in a list separated by spaces, where '*' matches anything.
inline bool IsOneOf(std::string_view word, std::string_view list) {
  return std::ranges::any_of(SplitAt(' ', list), [&](std::string_view entry) {
    if (!Contains(entry, '*')) return entry == word;
    return fnmatch(std::string(entry).c_str(), std::string(word).c_str(), 0) == 0;
  });
}

}  // namespace kvsim::internal
