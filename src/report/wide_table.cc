#include "report/wide_table.h"

#include <algorithm>
#include <cstddef>
#include <span>
#include <utility>

#include "absl/strings/str_join.h"
#include "base/text.h"
#include "base/text_table.h"

namespace kvsim::internal {
namespace {

// Somewhat more than kScreenWidth, so that a topic is seldom divided.
constexpr std::size_t kWidestTable = 120;
constexpr std::size_t kColumnGap = 2;

// With the gap after each. Notes wrap, so they need less than their longest.
std::size_t WidthOf(std::span<const Column> columns) {
  std::size_t all = 0;
  for (const Column& column : columns) {
    std::size_t width = 0;
    for (const std::string& cell : column) {
      for (const std::string_view line : SplitAt('\n', cell))
        width = std::max(width, TextWidth(line));
    }
    all += kColumnGap + (column[0] == "notes" ? std::min(width, kLeastWrapped) : width);
  }
  return all;
}

void AddColumns(const Columns& columns, Rows& rows) {
  for (const Column& column : columns) {
    rows.resize(column.size());
    for (std::size_t i = 0; i < column.size(); ++i) rows[i].push_back(column[i]);
  }
}

// A topic is divided only if it is too wide by itself.
std::vector<Columns> Folds(const std::vector<Columns>& topics, std::size_t room) {
  std::vector<Columns> folds;
  std::size_t left = 0;
  for (const Columns& topic : topics) {
    if (WidthOf(topic) > left && WidthOf(topic) <= room) left = 0;
    for (const Column& column : topic) {
      const std::size_t width = WidthOf({&column, 1});
      if (width > left) {
        folds.emplace_back();
        left = room;
      }
      folds.back().push_back(column);
      left -= std::min(width, left);
    }
  }
  return folds;
}

}  // namespace

Rows RowsOf(const WideTable& table) {
  Rows rows;
  AddColumns(table.labels, rows);
  for (const Columns& topic : table.topics) AddColumns(topic, rows);
  return rows;
}

std::string FoldedText(const WideTable& table) {
  // Labels that take more than this pass the edge, rather than have a table for every few columns.
  constexpr std::size_t kWidestLabels = 80;
  const std::size_t room =
      kWidestTable + kColumnGap - std::min(WidthOf(table.labels), kWidestLabels);
  std::vector<std::string> texts;
  for (Columns& fold : Folds(table.topics, room)) {
    Rows rows = RowsOf({table.labels, {std::move(fold)}});
    std::erase_if(rows, [&](const Row& row) {
      return std::ranges::all_of(std::span(row).subspan(table.labels.size()), &std::string::empty);
    });
    texts.push_back(RowsText(std::move(rows)));
  }
  return absl::StrJoin(texts, "\n");
}

}  // namespace kvsim::internal
