// A table that may be too wide for a terminal.
#pragma once

#include <string>
#include <vector>

#include "report/rows.h"

namespace kvsim::internal {

// Its heading, and then its cells.
using Column = std::vector<std::string>;
using Columns = std::vector<Column>;

struct WideTable {
  Columns labels;               // which name the rows
  std::vector<Columns> topics;  // each is best read side by side
};

Rows RowsOf(const WideTable& table);

// As many tables, one below another, as it takes to stay within 120 columns. Each has the labels,
// and leaves out the rows of which it says nothing.
std::string FoldedText(const WideTable& table);

}  // namespace kvsim::internal
