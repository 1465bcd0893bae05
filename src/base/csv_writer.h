#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "base/output.h"

namespace kvsim::internal {

// Writes cells from left to right:  csv.Text("block").Int(16).EndRow();
class CsvWriter {
 public:
  explicit CsvWriter(OutputFile& file) : file_(file) {}

  CsvWriter& Int(std::int64_t value);
  // The shortest form that reads back the same.
  CsvWriter& Real(double value);
  // Text that a spreadsheet would take for a formula gets a leading apostrophe.
  CsvWriter& Text(std::string_view text);
  CsvWriter& Empty();
  void EndRow();
  // Writes the latest row again, with `first` in place of its first cell, which was a number.
  void RepeatRow(std::int64_t first);

 private:
  template <typename Number>
  CsvWriter& Append(Number value);
  // Where the next `bytes` bytes of the row go.
  char* Room(std::size_t bytes);

  OutputFile& file_;
  std::string row_;  // its first `used_` bytes: cells, each with a comma after it
  std::size_t used_ = 0;
  std::size_t written_ = 0;  // of the latest row
};

}  // namespace kvsim::internal
