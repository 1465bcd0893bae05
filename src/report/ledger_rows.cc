#include "report/ledger_rows.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <string>

#include "absl/strings/str_format.h"
#include "base/quantity.h"

namespace kvsim::internal {
namespace {

// In units of `digit`. The largest term of each sum takes up the rounding. `usable` is 0 if the
// pool is unbounded.
template <typename Columns>
Ledger RoundedToAddUp(const Columns& exact, double digit, double usable) {
  Ledger shown{};
  for (std::size_t i = 0; i < kLedgerColumns; ++i) {
    if (i != kFree || usable > 0) shown[i] = std::llround(static_cast<double>(exact[i]) / digit);
  }
  if (usable > 0 && exact[kAllocated] + exact[kCached] + exact[kFree] > 0) {
    shown[shown[kFree] > shown[kCached] ? kFree : kCached] +=
        std::llround(usable / digit) - shown[kAllocated] - shown[kCached] - shown[kFree];
  }
  LedgerColumn largest = kPhysicalPayload;
  std::int64_t sum = shown[kPhysicalPayload];
  for (const WastePart& part : kWasteParts) {
    sum += shown[part.column];
    if (shown[part.column] > shown[largest]) largest = part.column;
  }
  const std::int64_t shared_payload = shown[kLogical] - shown[kPhysicalPayload];
  shown[largest] += shown[kAllocated] - sum;
  shown[kLogical] = shown[kPhysicalPayload] + shared_payload;
  return shown;
}

}  // namespace

Rows LedgerRows(const LedgerSummary& ledger, Detail detail) {
  const auto usable = static_cast<double>(ledger.usable_bytes.value_or(0));
  const auto peak = static_cast<double>(ledger.at_peak[kAllocated]);
  const auto cached = static_cast<double>(ledger.at_peak[kCached]);
  const ByteUnit unit = UnitFor(std::max({peak / 2, usable / 1e3, cached / 1e3}));
  const int decimals = unit.bytes == 1 ? 0 : peak < 20 * unit.bytes ? 3 : 2;
  const double scale = std::pow(10, decimals);
  const Ledger mean = RoundedToAddUp(ledger.mean, unit.bytes / scale, usable);
  const Ledger at_peak = RoundedToAddUp(ledger.at_peak, unit.bytes / scale, usable);

  Rows rows = {{absl::StrFormat("Ledger, in %s", unit.name), "mean", "at peak"}};
  const auto add = [&](const std::string& label, const auto& figure) {
    rows.push_back({label});
    for (const Ledger& shown : {mean, at_peak}) {
      rows.back().push_back(
          absl::StrFormat("%.*f", decimals, static_cast<double>(figure(shown)) / scale));
    }
  };
  const auto add_column = [&](const std::string& label, LedgerColumn column) {
    add(label, [&](const Ledger& shown) { return shown[column]; });
  };
  add_column("  logical payload", kLogical);
  add("- shared in it",
      [](const Ledger& shown) { return shown[kLogical] - shown[kPhysicalPayload]; });
  add_column("= payload stored", kPhysicalPayload);
  for (const WastePart& part : kWasteParts) {
    const bool occurs = ledger.mean[part.column] > 0 || ledger.at_peak[part.column] > 0;
    if (occurs || detail == Detail::kAll) add_column("+ " + std::string(part.name), part.column);
  }
  add_column("= allocated", kAllocated);
  add_column("+ cached for reuse", kCached);
  if (ledger.usable_bytes) add_column("+ free", kFree);
  add(ledger.usable_bytes ? "= usable pool" : "= in use",
      [](const Ledger& shown) { return shown[kAllocated] + shown[kCached] + shown[kFree]; });
  return rows;
}

}  // namespace kvsim::internal
