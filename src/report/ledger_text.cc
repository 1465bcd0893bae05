#include "report/ledger_text.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/str_format.h"
#include "base/quantity.h"

namespace kvsim::internal {
namespace {

constexpr std::array<std::string_view, kLedgerColumns> kLedgerLabels = {"  logical payload",
                                                                        "+ rounding to blocks",
                                                                        "+ out of window",
                                                                        "+ reserved ahead",
                                                                        "+ padding",
                                                                        "- shared prefixes",
                                                                        "= allocated",
                                                                        "+ cached for reuse",
                                                                        "+ free"};

// In units of the last digit shown. The largest term of each sum takes up the rounding.
template <typename Columns>
Ledger RoundedToAddUp(const Columns& exact, double digit, std::int64_t usable) {
  Ledger shown{};
  std::ranges::transform(exact, shown.begin(),
                         [&](double bytes) { return std::llround(bytes / digit); });
  shown[shown[kFree] > shown[kCached] ? kFree : kCached] +=
      usable > 0 ? usable - shown[kAllocated] - shown[kCached] - shown[kFree] : 0;
  *std::max_element(&shown[kLogical], &shown[kShared]) +=
      shown[kAllocated] + shown[kShared] - shown[kLogical] - shown[kRounding] -
      shown[kOutOfWindow] - shown[kReserved] - shown[kPadding];
  return shown;
}

struct ChartColumn {
  double logical = 0;
  double allocated = 0;
};

// Time-weighted means over `width` equal parts of the run.
std::vector<ChartColumn> ChartColumns(const Replay& replay, std::size_t width) {
  std::vector<ChartColumn> columns(width);
  const double span = static_cast<double>(replay.total.end) / static_cast<double>(width);
  for (const Interval& part : replay.timeline) {
    const double from = static_cast<double>(part.start) / span;
    const double to = static_cast<double>(part.start + part.duration) / span;
    for (auto i = static_cast<std::size_t>(from); i < width && static_cast<double>(i) < to; ++i) {
      const double overlap = std::min<double>(to, i + 1) - std::max<double>(from, i);
      columns[i].logical += overlap * part.usage.mean[kLogical];
      columns[i].allocated += overlap * part.usage.mean[kAllocated];
    }
  }
  return columns;
}

}  // namespace

std::vector<std::string> LedgerLines(const RunResult& run) {
  const Activity& total = run.replay.total;
  const Json& pool = run.summary["ledger"]["usable_bytes"];
  const double usable = pool.is_null() ? 0 : pool.get<double>();
  const auto peak = static_cast<double>(total.at_peak[kAllocated]);
  const ByteUnit unit = UnitFor(std::max({peak / 2, usable / 1e3, total.at_peak[kCached] / 1e3}));
  const int decimals = unit.bytes == 1 ? 0 : peak < 20 * unit.bytes ? 3 : 2;
  const double scale = std::pow(10, decimals);
  const std::int64_t whole = std::llround(usable / (unit.bytes / scale));
  const Ledger mean =
      RoundedToAddUp(total.usage.mean, unit.bytes / scale, total.end > 0 ? whole : 0);
  const Ledger at_peak = RoundedToAddUp(total.at_peak, unit.bytes / scale, peak > 0 ? whole : 0);

  const std::string title =
      absl::StrFormat("%s, in %s", run.config.replicas > 1 ? "All replicas" : "Ledger", unit.name);
  std::vector<std::string> lines = {absl::StrFormat("%-20s %10s %10s", title, "mean", "at peak")};
  const auto add = [&](std::string_view label, double left, double right) {
    lines.push_back(absl::StrFormat("%-20s %10.*f %10.*f", label, decimals, left / scale, decimals,
                                    right / scale));
  };
  for (std::size_t i = 0; i < kFree; ++i) add(kLedgerLabels[i], mean[i], at_peak[i]);
  if (pool.is_null()) {
    add("= in use", mean[kAllocated] + mean[kCached], at_peak[kAllocated] + at_peak[kCached]);
  } else {
    add(kLedgerLabels[kFree], mean[kFree], at_peak[kFree]);
    add("= usable pool", whole, whole);
  }
  return lines;
}

std::vector<std::string> ChartLines(const RunResult& run) {
  constexpr int kWidth = 42;
  constexpr int kHeight = 8;
  if (run.replay.total.end == 0) return {};
  const std::vector<ChartColumn> columns = ChartColumns(run.replay, kWidth);
  double top = 0;
  for (const ChartColumn& column : columns) top = std::max({top, column.logical, column.allocated});

  std::vector<std::string> lines = {"          █ payload  ▒ waste  ░ saved by sharing"};
  for (int row = kHeight - 1; row >= 0; --row) {
    const bool labelled = row == kHeight - 1 || row == kHeight / 2 - 1;
    std::string line = absl::StrFormat(
        "%8s %s", labelled ? FormatBytes(top * (row + 1) / kHeight) : "", labelled ? "┤" : "│");
    const double middle = top * (row + 0.5) / kHeight;
    for (const auto& [logical, allocated] : columns) {
      const char* const empty = row == 0 && allocated > 0 ? "▁" : " ";
      line +=
          allocated > middle ? (logical > middle ? "█" : "▒") : (logical > middle ? "░" : empty);
    }
    lines.push_back(line);
  }
  lines.push_back(
      absl::StrFormat("%10s0%*s", "", kWidth - 1, FormatDuration(run.replay.total.end)));
  return lines;
}

}  // namespace kvsim::internal
