// The ledger as every report shows it: with each byte counted once.
#pragma once

#include <array>
#include <string_view>

#include "kvsim/ledger.h"
#include "kvsim/report.h"
#include "kvsim/run_summary.h"
#include "report/rows.h"

namespace kvsim::internal {

struct WastePart {
  LedgerColumn column;
  std::string_view name;
  std::string_view help;
  std::string_view color;  // on the page
};

// With kPhysicalPayload, these add up to the allocated bytes.
inline constexpr std::array<WastePart, 4> kWasteParts = {{
    {kRounding, "rounding", "empty slots in each request's last block", "orange"},
    {kPhysicalOutOfWindow, "out of window", "stored, though no request can read it", "red"},
    {kPhysicalReserved, "reserved", "set aside for tokens still to come", "purple"},
    {kPhysicalPadding, "padding", "filler that evens out pages, and scales", "yellow"},
}};

// The mean, and the moment of peak allocation. The figures add up as they are shown. One screen
// leaves out the causes of waste that the run never had.
Rows LedgerRows(const LedgerSummary& ledger, Detail detail = Detail::kAll);

}  // namespace kvsim::internal
