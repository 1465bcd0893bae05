#include "report/text_chart.h"

#include <algorithm>
#include <cstddef>

#include "absl/strings/str_format.h"
#include "base/quantity.h"
#include "study/run/time_text.h"
#include "study/run/timeline_overlap.h"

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
  const Nanos span = CeilDiv(replay.total.end - start, kChartWidth);
  for (ChartColumn& column : columns) {
    ForEachOverlap(replay.timeline, start, start + span, [&](std::size_t i, double share) {
      const Interval& part = replay.timeline[i];
      const double weight = share * static_cast<double>(part.duration) / static_cast<double>(span);
      column.payload += weight * part.usage.mean[kPhysicalPayload];
      column.allocated += weight * part.usage.mean[kAllocated];
    });
    start += span;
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
