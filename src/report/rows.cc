#include "report/rows.h"

#include <algorithm>
#include <utility>

#include "base/text_table.h"

namespace kvsim {

std::string RowsText(Rows rows) {
  std::string alignment;
  std::vector<std::string> upper;
  for (std::string& cell : rows[0]) {
    alignment += alignment.empty() || cell == "notes" ? 'l' : 'r';
    const std::size_t newline = cell.find('\n');
    upper.push_back(newline == std::string::npos ? "" : cell.substr(0, newline));
    cell.erase(0, newline + 1);
  }
  TextTable table(alignment);
  if (!std::ranges::all_of(upper, &std::string::empty)) table.Add(upper);
  for (std::vector<std::string>& row : rows) table.Add(std::move(row));
  return table.ToString();
}

std::string Paragraphs(std::string_view lead, const std::vector<std::string>& texts) {
  std::string lines;
  for (const std::string& text : texts) lines += Wrap(lead, text);
  return lines;
}

}  // namespace kvsim
