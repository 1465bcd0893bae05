// A comparison's table, which the text report and the page both show.
#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "kvsim/compare.h"
#include "report/wide_table.h"

namespace kvsim::internal {

std::string MarksText(const ComparedRun& row);

// Leaves out the columns that say nothing about any run. A run that was repeated has a second row,
// for its spread.
WideTable CompareTable(const Comparison& comparison);
// The place of a run among those, counted from 0 below the header.
std::size_t TableRowOf(const Comparison& comparison, std::size_t run);

// How to read the table, the comparison's notes, why any row could not start, and what was assumed.
std::vector<std::string> CompareNotes(const Comparison& comparison);

}  // namespace kvsim::internal
