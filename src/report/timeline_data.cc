#include "report/timeline_data.h"

#include <algorithm>
#include <cmath>
#include <span>
#include <string>

#include "study/metric/metric_text.h"
#include "study/metric/or_null.h"

namespace kvsim::internal {
namespace {

double InSeconds(Nanos time) { return static_cast<double>(time) / kSecond; }

// Cuts a timeline into groups of neighbouring intervals, and keeps each distinct column once.
class MergedColumns {
 public:
  MergedColumns(std::span<const Interval> timeline, std::size_t points)
      : timeline_(timeline),
        stride_(std::max<std::size_t>(1, (timeline.size() + points - 1) / points)) {}

  // The start of each group, and the end of the last.
  Json Seconds() const {
    Json seconds = {0};
    for (std::size_t i = stride_; i < timeline_.size(); i += stride_) {
      seconds.push_back(InSeconds(timeline_[i].start));
    }
    seconds.push_back(
        timeline_.empty() ? 0 : InSeconds(timeline_.back().start + timeline_.back().duration));
    return seconds;
  }

  // Returns its place in all(), or null if there is nothing to read.
  Json Add(const TimeColumn& column) {
    if (!column.read) return nullptr;
    constexpr std::string_view kRules[] = {"mean", "peak", "sum"};
    Json merged = {{"merge", kRules[static_cast<int>(column.merge)]}, {"values", Json::array()}};
    for (std::size_t i = 0; i < timeline_.size(); i += stride_) {
      merged["values"].push_back(OfGroup(column, i));
    }
    const auto& known = all_.get_ref<const Json::array_t&>();
    const auto place = std::ranges::find(known, merged) - known.begin();
    if (place == std::ssize(all_)) all_.push_back(std::move(merged));
    return place;
  }

  const Json& all() const { return all_; }

 private:
  Json OfGroup(const TimeColumn& column, std::size_t first) const {
    double sum = 0;
    double peak = 0;
    double area = 0;
    double duration = 0;
    for (std::size_t i = first; i < std::min(first + stride_, timeline_.size()); ++i) {
      const double value = column.read(i);
      if (std::isnan(value)) continue;
      sum += value;
      peak = std::max(peak, value);
      area += value * InSeconds(timeline_[i].duration);
      duration += InSeconds(timeline_[i].duration);
    }
    if (duration == 0) return nullptr;
    const double mean = area / duration;
    const double value = column.merge == Merge::kMean  ? mean
                         : column.merge == Merge::kSum ? sum
                                                       : peak;
    // Digits that no chart could show would double the size of the page.
    return NumberJson(value < 1000 ? std::round(value * 1e4) / 1e4 : std::round(value));
  }

  std::span<const Interval> timeline_;
  std::size_t stride_;
  Json all_ = Json::array();
};

Json DrawnChart(const TimeChart& chart, MergedColumns& columns) {
  Json drawn = {{"title", chart.title},
                {"caption", chart.caption},
                {"unit", chart.unit},
                {"height", chart.height},
                {"series", Json::array()}};
  for (const TimeSeries& series : chart.series) {
    drawn["series"].push_back({{"name", series.name},
                               {"help", series.help},
                               {"color", series.color},
                               {"style", series.style},
                               {"overall", ValueOrNull(series.overall)},
                               {"column", columns.Add(series.column)},
                               {"per", columns.Add(series.per)},
                               {"idle", series.idle}});
  }
  for (const TimeMark& mark : chart.marks) {
    drawn["marks"].push_back(
        {{"x", InSeconds(mark.time)}, {"y", mark.value}, {"label", mark.label}});
  }
  return drawn;
}

}  // namespace

Json DrawnTimeline(const RunResult& run, const std::vector<TimeChart>& charts, std::size_t points) {
  MergedColumns columns(run.replay.timeline, points);
  Json drawn = Json::array();
  const char* const measured = run.config.warmup > 0 ? "after the warm-up" : "whole run";
  for (const TimeChart& chart : charts) {
    drawn.push_back(DrawnChart(chart, columns));
    drawn.back()["overall"] = chart.overall.empty() ? measured : chart.overall;
  }
  const TraceLog& log = run.trace->log;
  return {{"origin", log.date ? Json(InSeconds(*log.date + log.utc_offset)) : Json()},
          {"warmup", InSeconds(run.config.warmup)},
          {"seconds", columns.Seconds()},
          {"charts", drawn},
          {"columns", columns.all()}};
}

}  // namespace kvsim::internal
