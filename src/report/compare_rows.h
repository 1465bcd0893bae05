// A comparison's table, which the text report and the page both show.
#pragma once

#include <string>
#include <vector>

#include "kvsim/json.h"
#include "report/rows.h"

namespace kvsim::internal {

std::string MarksText(const Json& run);

// Leaves out the columns that say nothing about any row.
Rows CompareRows(const Json& comparison);

// How to read the table, the comparison's notes, why any row could not start, and what was assumed.
std::vector<std::string> CompareNotes(const Json& comparison);

}  // namespace kvsim::internal
