// Abseil's string functions, for std::string_view. Debian's Abseil has a string_view of its own.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_split.h"

namespace kvsim::internal {

inline absl::string_view ToAbsl(std::string_view text) { return {text.data(), text.size()}; }

inline bool Contains(std::string_view text, const auto& part) {
  return text.find(part) != std::string_view::npos;
}

inline std::string_view Trimmed(std::string_view text) {
  const absl::string_view trimmed = absl::StripAsciiWhitespace(ToAbsl(text));
  return {trimmed.data(), trimmed.size()};
}

inline bool EqualsIgnoreCase(std::string_view a, std::string_view b) {
  return a.size() == b.size() && absl::EqualsIgnoreCase(ToAbsl(a), ToAbsl(b));
}

// The parts that are not blank.
inline std::vector<std::string_view> SplitAt(char separator, std::string_view text) {
  std::vector<std::string_view> parts;
  for (const auto part : absl::StrSplit(ToAbsl(text), separator, absl::SkipWhitespace())) {
    parts.emplace_back(part.data(), part.size());
  }
  return parts;
}

}  // namespace kvsim::internal
