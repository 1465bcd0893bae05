// Laying out text for a terminal.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace kvsim::internal {

// Columns as wide as their widest cell, two spaces apart.
class TextTable {
 public:
  // One letter per column, 'l' or 'r', or for the last 'w' to wrap it at the edge of the screen.
  // Further columns are aligned to the right.
  explicit TextTable(std::string alignment = "l") : alignment_(std::move(alignment)) {}

  // A row may have fewer cells than others.
  void Add(std::vector<std::string> cells) { rows_.push_back(std::move(cells)); }

  // Each line ends in a newline.
  std::string ToString(std::size_t indent = 0) const;

 private:
  std::string alignment_;
  std::vector<std::vector<std::string>> rows_;
};

inline constexpr std::size_t kScreenWidth = 100;
// Wrapped text has at least so many columns, even if that takes it past the edge.
inline constexpr std::size_t kLeastWrapped = 24;

// In code points of UTF-8.
std::size_t TextWidth(std::string_view text);

// `lead` and then `text`, broken at spaces to fit the screen, with later lines indented to stand
// under the first. Ends in a newline.
std::string Wrap(std::string_view lead, std::string_view text);

// `text` with '?' for the control characters that a terminal would act on, but for newlines.
std::string Printable(std::string_view text);

}  // namespace kvsim::internal
