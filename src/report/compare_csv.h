#pragma once

#include "base/output.h"
#include "kvsim/compare.h"

namespace kvsim::internal {

// A row for each run: its varied settings, its marks, and every metric under its path.
void WriteCsv(const CompareResult& result, OutputFile& file);

}  // namespace kvsim::internal
