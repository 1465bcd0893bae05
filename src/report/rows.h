// Tables and sentences that the text report and the page both show.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "kvsim/json.h"

namespace kvsim::internal {

// The first is the header.
using Rows = std::vector<std::vector<std::string>>;

// Rows for a terminal. A header's cell may have two lines, and a column of "notes" is set left.
std::string RowsText(Rows rows);

// Each of `texts` after `lead`, wrapped for a terminal.
std::string Paragraphs(std::string_view lead, const std::vector<std::string>& texts);

// The engine, model, pool and clock of the first of `runs` that started, a line each. A line says
// so if it does not hold for the others.
std::vector<std::string> DeploymentLines(std::vector<const Json*> runs);
// The same for a terminal, and then a blank line.
std::string DeploymentText(const std::vector<const Json*>& runs);

// A row for each of a run's replicas, or priorities.
Rows BreakdownRows(const std::string& title, const Json& parts);

}  // namespace kvsim::internal
