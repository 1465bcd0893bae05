#include "report/page_timeline.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "report/timeline_charts.h"

namespace kvsim::internal {

Json TimelineData(const RunResult& run, const std::string& label, std::size_t points) {
  // In a pool that is mostly idle, the idle memory would dwarf what requests hold.
  constexpr double kLeastUsageBesideIdle = 0.25;
  Json data = DrawnTimeline(run, TimelineCharts(run), points);
  data["label"] = label;
  const RunSummary& is = run.metrics;
  const std::optional<double> fullest =
      is.prefill && is.decode
          ? std::max(is.prefill->kv_cache_usage.peak, is.decode->kv_cache_usage.peak)
          : is.kv_cache_usage.peak;
  data["shows_idle"] = fullest >= kLeastUsageBesideIdle;
  return data;
}

void AddTimelines(Page& page, Json runs, std::size_t first) {
  page.Add("timeline", "Logical payload against allocated bytes", "",
           {{"runs", std::move(runs)}, {"first", first}});
}

}  // namespace kvsim::internal
