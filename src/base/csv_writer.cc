#include "base/csv_writer.h"

#include <algorithm>
#include <charconv>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"

namespace kvsim::internal {

char* CsvWriter::Room(std::size_t bytes) {
  if (row_.size() < used_ + bytes) row_.resize(2 * (used_ + bytes));
  return row_.data() + used_;
}

template <typename Number>
CsvWriter& CsvWriter::Append(Number value) {
  constexpr std::size_t kLongest = 32;
  char* const start = Room(kLongest + 1);
  char* const end = std::to_chars(start, start + kLongest, value).ptr;
  *end = ',';
  used_ += end - start + 1;
  return *this;
}

CsvWriter& CsvWriter::Int(std::int64_t value) { return Append(value); }

CsvWriter& CsvWriter::Real(double value) { return Append(value); }

CsvWriter& CsvWriter::Empty() {
  *Room(1) = ',';
  ++used_;
  return *this;
}

CsvWriter& CsvWriter::Text(std::string_view text) {
  std::string cell(text);
  if (text.substr(0, 1).find_first_of("=+-@\t\r") == 0) cell.insert(0, 1, '\'');
  if (text.find_first_of(",;\"\t\r\n") != std::string_view::npos) {
    cell = '"' + absl::StrReplaceAll(cell, {{"\"", "\"\""}}) + '"';
  }
  cell += ',';
  used_ += cell.copy(Room(cell.size()), cell.size());
  return *this;
}

void CsvWriter::EndRow() {
  if (used_ == 0) Empty();
  row_[used_ - 1] = '\n';
  file_.Write({row_.data(), used_});
  written_ = std::exchange(used_, 0);
}

void CsvWriter::RepeatRow(std::int64_t first) {
  const absl::AlphaNum number(first);
  const std::string_view row(row_.data(), written_);
  file_.Write({number.data(), number.size()});
  file_.Write({std::ranges::find(row, ','), row.end()});
}

}  // namespace kvsim::internal
