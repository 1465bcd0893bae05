#pragma once

#include <cstring>
#include <string_view>
#include <vector>

#include "base/text.h"

namespace kvsim::internal {

inline constexpr std::string_view kCellSeparators = ",;\t|";
inline constexpr std::size_t kMaxCells = 10'000;

// Cuts rows into cells, as RFC 4180 does. A quote opens only at the start of a cell. Doubled quotes
// stay doubled, which keeps equal labels equal.
class CellSplitter {
 public:
  explicit CellSplitter(char separator) : separator_(separator) {}

  // Returns false if the row ends inside quotes.
  bool Split(std::string_view row) {
    cells_.clear();
    const char* const row_end = row.data() + row.size();
    for (const char* start = row.data(); cells_.size() <= kMaxCells;) {
      while (start != row_end && *start == ' ') ++start;
      const bool quoted = start != row_end && *start == '"';
      const char* const close = quoted ? ClosingQuote(start + 1, row_end) : start;
      if (quoted && close == row_end) return false;
      const char* const stop = Find(separator_, close, row_end);
      const char* end = stop;
      while (end != start && (end[-1] == ' ' || end[-1] == '\t')) --end;
      if (quoted && end == close + 1) {
        cells_.push_back(Trimmed({start + 1, close}));
      } else {
        cells_.emplace_back(start, end);
      }
      if (stop == row_end) break;
      start = stop + 1;
    }
    return true;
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
  static const char* Find(char c, const char* from, const char* end) {
    const void* const found = std::memchr(from, c, end - from);
    return found == nullptr ? end : static_cast<const char*>(found);
  }

  // The first quote that is not doubled, or `end`.
  static const char* ClosingQuote(const char* from, const char* end) {
    const char* quote = Find('"', from, end);
    while (end - quote > 1 && quote[1] == '"') quote = Find('"', quote + 2, end);
    return quote;
  }

  char separator_;
  std::vector<std::string_view> cells_;
};

}  // namespace kvsim::internal
