#pragma once

#include <algorithm>
#include <string_view>
#include <vector>

#include "absl/strings/ascii.h"
#include "trace/text.h"

namespace kvsim {

inline constexpr std::size_t kMaxCells = 10'000;

// Cuts rows into cells, as RFC 4180 does. A quote opens only at the start of a cell. Doubled quotes
// stay doubled: no value that matters has one, and equal labels stay equal.
class CellSplitter {
 public:
  explicit CellSplitter(char separator) : separator_(separator) {}

  // Returns false if the row ends inside quotes.
  bool Split(std::string_view row) {
    cells_.clear();
    for (std::size_t start = 0; start <= row.size() && cells_.size() <= kMaxCells;) {
      while (start < row.size() && row[start] == ' ') ++start;
      const bool quoted = start < row.size() && row[start] == '"';
      const std::size_t close = quoted ? ClosingQuote(row, start + 1) : start;
      if (close == std::string_view::npos) return false;
      const std::size_t end = std::min(row.find(separator_, close), row.size());
      std::string_view cell = row.substr(start, end - start);
      while (!cell.empty() && absl::ascii_isspace(cell.back())) cell.remove_suffix(1);
      if (quoted && start + cell.size() == close + 1) {
        cell = Trimmed(cell.substr(1, cell.size() - 2));
      }
      cells_.push_back(cell);
      start = end + 1;
    }
    return true;
  }

  // The first quote from `from` on that is not doubled.
  static std::size_t ClosingQuote(std::string_view row, std::size_t from) {
    std::size_t quote = row.find('"', from);
    while (quote != std::string_view::npos && row.substr(quote + 1).starts_with('"')) {
      quote = row.find('"', quote + 2);
    }
    return quote;
  }

  const std::vector<std::string_view>& cells() const { return cells_; }
  // The cells up to the last that is not empty.
  std::size_t filled() const {
    std::size_t count = cells_.size();
    while (count > 0 && cells_[count - 1].empty()) --count;
    return count;
  }
  char separator() const { return separator_; }

 private:
  char separator_;
  std::vector<std::string_view> cells_;
};

}  // namespace kvsim
