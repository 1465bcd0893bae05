// Tables and sentences that the text report and the page both show.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace kvsim {

// The first is the header.
using Rows = std::vector<std::vector<std::string>>;

// Rows for a terminal. A header's cell may have two lines, and a column of "notes" is set left.
std::string RowsText(Rows rows);

// Each of `texts` after `lead`, wrapped for a terminal.
std::string Paragraphs(std::string_view lead, const std::vector<std::string>& texts);

}  // namespace kvsim
