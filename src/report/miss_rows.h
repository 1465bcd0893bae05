// The ledger of misses, as every report shows it.
#pragma once

#include <string>
#include <string_view>

#include "kvsim/misses.h"
#include "kvsim/run.h"
#include "report/rows.h"

namespace kvsim::internal {

struct MissPart {
  std::string_view name;
  std::string_view help;
  std::string_view color;  // on the page
};

inline constexpr Misses<MissPart> kMissParts = {{
    {"first seen", "no earlier request had them", "grey"},
    {"other replica", "only another replica had seen them", "purple"},
    {"block rounding", "past the last whole block", "orange"},
    {"not ready", "not yet computed by the request that had them", "sky"},
    {"not retained", "their window or state was never kept", "yellow"},
    {"evicted", "cached once, and dropped for room", "red"},
}};

// "first seen 41.0%, evicted 22.3%": the causes that cost anything, largest first.
std::string MissesText(const Misses<double>& rates);

// The hits and each cause. Only the header, if the trace cannot show sharing.
Rows MissRows(const RunResult& run);

}  // namespace kvsim::internal
