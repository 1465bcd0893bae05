#include "base/text_table.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"

namespace kvsim::internal {

std::size_t TextWidth(std::string_view text) {
  return std::ranges::count_if(text, [](char byte) { return (byte & 0xC0) != 0x80; });
}

std::string TextTable::ToString(std::size_t indent) const {
  std::vector<std::size_t> widths;
  for (const auto& row : rows_) {
    widths.resize(std::max(widths.size(), row.size()));
    for (std::size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], TextWidth(row[i]));
  }
  std::string text;
  for (const auto& row : rows_) {
    std::string line(indent, ' ');
    for (std::size_t i = 0; i < row.size(); ++i) {
      const char kind = i < alignment_.size() ? alignment_[i] : 'r';
      const std::string gap(widths[i] - TextWidth(row[i]), ' ');
      if (kind == 'w') {
        line = Wrap(line, row[i]);
      } else {
        line.append(kind == 'l' ? row[i] + gap : gap + row[i]).append("  ");
      }
    }
    absl::StripTrailingAsciiWhitespace(&line);
    text.append(line).append("\n");
  }
  return text;
}

std::string Wrap(std::string_view lead, std::string_view text) {
  const std::size_t indent = TextWidth(lead);
  const std::size_t edge = std::max(kScreenWidth, indent + kLeastWrapped);
  std::string lines(lead);
  std::size_t column = indent;
  const std::vector<std::string> words = absl::StrSplit(std::string(text), ' ', absl::SkipEmpty());
  for (const std::string& word : words) {
    if (column > indent && column + 1 + TextWidth(word) > edge) {
      lines.append("\n").append(indent, ' ');
      column = indent;
    } else if (column > indent) {
      lines += ' ';
      ++column;
    }
    lines += word;
    column += TextWidth(word);
  }
  return lines + '\n';
}

std::string Printable(std::string_view text) {
  std::string shown(text);
  std::ranges::replace_if(shown, [](char c) { return absl::ascii_iscntrl(c) && c != '\n'; }, '?');
  return shown;
}

}  // namespace kvsim::internal
