// What page/timeline.js draws of one run: columns over time, and charts of them.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <nlohmann/json.hpp>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "kvsim/json.h"
#include "kvsim/run.h"

namespace kvsim::internal {

// How neighbouring intervals become one.
enum class Merge : std::uint8_t { kMean, kPeak, kSum };

// A quantity in each interval of the run's timeline, by its index. NaN is a gap.
struct TimeColumn {
  std::function<double(std::size_t)> read;
  Merge merge = Merge::kMean;
};

struct TimeSeries {
  std::string name;
  std::string_view help;
  std::string_view color;  // a variable of page/page.css
  std::string_view style;  // "band"s stack, a "hatch" hangs below zero; "line", "thin", "dashed"
  std::optional<double> overall;  // the figure of the whole run, as the summary has it
  TimeColumn column;              // without one, the series stays at `overall`
  TimeColumn per;                 // if given, the series is `column` as a percentage of this
  bool idle = false;              // memory that no request holds, which the reader can hide
};

struct TimeMark {
  Nanos time = 0;
  double value = 0;
  std::string label;
};

struct TimeChart {
  std::string title;
  std::string caption;
  std::string_view unit;     // "bytes", "%", or "" for a count
  std::string_view overall;  // what the series' overall figures are, if not of the measured time
  int height = 150;
  std::vector<TimeSeries> series;  // from the bottom up
  std::vector<TimeMark> marks;
};

// `charts` in at most `points` intervals.
Json DrawnTimeline(const RunResult& run, const std::vector<TimeChart>& charts, std::size_t points);

}  // namespace kvsim::internal
