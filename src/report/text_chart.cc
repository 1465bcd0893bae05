#include "report/text_chart.h"

#include <algorithm>
#include <cstddef>

#include "absl/strings/str_format.h"
#include "base/quantity.h"
#include "report/ledger_rows.h"
#include "study/run/time_text.h"

namespace kvsim::internal {
namespace {

constexpr int kChartWidth = 46;

struct ChartColumn {
  double payload = 0;
  double allocated = 0;
};

// Time-weighted means over equal parts of the time from `start` on.
std::vector<ChartColumn> ChartColumns(const Replay& replay, Nanos start) {
  std::vector<ChartColumn> columns(kChartWidth);
  const double span = static_cast<double>(replay.total.end - start) / kChartWidth;
  for (const Interval& part : replay.timeline) {
    const double from = std::max(0.0, static_cast<double>(part.start - start) / span);
    const double to = static_cast<double>(part.start + part.duration - start) / span;
    for (auto i = static_cast<int>(from); i < kChartWidth && i < to; ++i) {
      const double overlap = std::min<double>(to, i + 1) - std::max<double>(from, i);
      columns[i].payload += overlap * part.usage.mean[kPhysicalPayload];
      columns[i].allocated += overlap * part.usage.mean[kAllocated];
    }
  }
  return columns;
}

}  // namespace

std::vector<std::string> TextChart(const RunResult& run, int lines) {
  const Nanos start = run.config.warmup;
  const Nanos end = run.replay.total.end;
  if (end <= start) return {};
  const std::vector<ChartColumn> columns = ChartColumns(run.replay, start);
  const double top = std::ranges::max(columns, {}, &ChartColumn::allocated).allocated;
  const int height = lines - 2;

  std::vector<std::string> chart = {"          allocated, as means:  █ payload  ▒ waste"};
  for (int row = height - 1; row >= 0; --row) {
    const bool labelled = row == height - 1 || row == height / 2 - 1;
    std::string line = absl::StrFormat(
        "%8s %s", labelled ? FormatBytes(top * (row + 1) / height) : "", labelled ? "┤" : "│");
    const double middle = top * (row + 0.5) / height;
    for (const auto& [payload, allocated] : columns) {
      const char* const empty = row == 0 && allocated > 0 ? "▁" : " ";
      line += payload > middle ? "█" : allocated > middle ? "▒" : empty;
    }
    chart.push_back(line);
  }
  const std::string first = start == 0 && !run.trace->log.date ? "0" : TimeText(*run.trace, start);
  chart.push_back(absl::StrFormat("%10s%-*s%*s", "", kChartWidth / 2, first, kChartWidth / 2,
                                  TimeText(*run.trace, end)));
  return chart;
}

}  // namespace kvsim::internal
