#include "report/page_timeline.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <span>
#include <utility>

namespace kvsim::internal {
namespace {

using TimelineValues = std::map<std::string, double>;

// Levels are weighted by time, counts are summed, and peaks stay peaks.
TimelineValues MergeIntervals(std::span<const Interval> intervals) {
  Interval all;
  Usage& sum = all.usage;
  for (const Interval& interval : intervals) all.duration += interval.duration;
  for (const Interval& interval : intervals) {
    const Usage& usage = interval.usage;
    const double weight =
        static_cast<double>(interval.duration) / std::max(1.0, static_cast<double>(all.duration));
    for (std::size_t i = 0; i < kLedgerColumns; ++i) sum.mean[i] += weight * usage.mean[i];
    sum.peak[kAllocated] = std::max(sum.peak[kAllocated], usage.peak[kAllocated]);
    for (const auto level : {&Usage::running, &Usage::waiting, &Usage::host_bytes}) {
      (sum.*level).mean += weight * (usage.*level).mean;
      (sum.*level).peak = std::max((sum.*level).peak, (usage.*level).peak);
    }
    all.preemptions += interval.preemptions;
    all.prompt_tokens += interval.prompt_tokens;
    all.hit_tokens += interval.hit_tokens;
  }
  const auto hundredths = [](double value) { return std::round(value * 100) / 100; };
  TimelineValues values = {{"peak_allocated_bytes", sum.peak[kAllocated]},
                           {"host_bytes", std::round(sum.host_bytes.mean)},
                           {"running", hundredths(sum.running.mean)},
                           {"peak_running", sum.running.peak},
                           {"waiting", hundredths(sum.waiting.mean)},
                           {"peak_waiting", sum.waiting.peak},
                           {"preemptions", all.preemptions},
                           {"prompt_tokens", all.prompt_tokens},
                           {"hit_tokens", all.hit_tokens}};
  for (std::size_t i = 0; i < kLedgerColumns; ++i) {
    values.emplace(kLedgerColumnNames[i], std::round(sum.mean[i]));
  }
  return values;
}

}  // namespace

Json TimelineData(const RunResult& run, const std::string& label, std::size_t points) {
  const std::span<const Interval> timeline = run.replay.timeline;
  const std::size_t stride = std::max<std::size_t>(1, (timeline.size() + points - 1) / points);
  std::map<std::string, std::vector<double>> columns;
  std::vector<double> seconds;
  const auto add = [&](Nanos time, const TimelineValues& values) {
    seconds.push_back(static_cast<double>(time) / kSecond);
    for (const auto& [name, value] : values) columns[name].push_back(value);
  };
  TimelineValues last = MergeIntervals({});
  for (std::size_t i = 0; i < timeline.size(); i += stride) {
    last = MergeIntervals(timeline.subspan(i, std::min(stride, timeline.size() - i)));
    add(timeline[i].start, last);
  }
  if (timeline.empty()) add(0, last);
  // A last point ends the last interval.
  add(timeline.empty() ? 0 : timeline.back().start + timeline.back().duration, last);
  return {{"label", label},
          {"capacity", run.summary["ledger"]["usable_bytes"]},
          {"replicas", run.config.replicas},
          {"knows_hits", !run.summary["prefix"]["hit_rate"].is_null()},
          {"overall", MergeIntervals(timeline)},
          {"seconds", seconds},
          {"columns", columns}};
}

Json TimelineData(const Job& job, ReplayOptions options, const std::string& label,
                  std::size_t points) {
  options.timeline_peaks = true;
  return TimelineData(Run(job.trace, job.settings, options), label, points);
}

void AddTimelines(Page& page, Json runs, std::size_t first) {
  page.Add("timeline", "Logical payload against allocated bytes",
           "The bands fill the pool from the bottom: the keys and values that running requests "
           "use, the waste that comes with them, blocks kept for reuse, and free blocks. "
           "Hover for values, drag to zoom in, and double-click to zoom out.",
           {{"runs", std::move(runs)}, {"first", first}});
}

}  // namespace kvsim::internal
