#include "report/run_tables.h"

#include <algorithm>

#include "absl/strings/str_format.h"
#include "base/quantity.h"
#include "study/metric/metric_text.h"

namespace kvsim::internal {
namespace {

// The header of RequestCells, and then `more`.
Row RequestHeader(const std::string& name, const Row& more) {
  Row row = {name,          "requests",   "finished",  "hit\nrate",
             "preemptions", "queue\np99", "TTFT\np50", "TTFT\np99"};
  row.insert(row.end(), more.begin(), more.end());
  return row;
}

Row RequestCells(const std::string& name, const RequestMetrics& is, const Row& more) {
  Row row = {name,
             FormatCount(is.requests.total),
             FormatCount(is.requests.finished),
             ShareText(is.prefix.hit_rate),
             FormatCount(is.preemptions.total),
             MillisecondsText(is.latency.queue_ms.p99),
             MillisecondsText(is.latency.ttft_ms.p50),
             MillisecondsText(is.latency.ttft_ms.p99)};
  row.insert(row.end(), more.begin(), more.end());
  return row;
}

Breakdown ByReplica(const RunSummary& run) {
  Rows rows = {RequestHeader("replica", {"tokens\ncomputed", "peak\nallocated"})};
  for (std::size_t i = 0; i < run.replicas.size(); ++i) {
    const EngineMetrics& is = run.replicas[i];
    rows.push_back(
        RequestCells(std::to_string(i) + (i == BusiestReplica(run) ? " (busiest)" : ""), is,
                     {FormatCount(is.computed_tokens), FormatBytes(is.ledger.peak[kAllocated])}));
  }
  return {.title = "Replicas", .rows = rows};
}

Breakdown ByPriority(const std::map<int, RequestMetrics>& priorities) {
  Rows rows = {RequestHeader("priority", {})};
  for (const auto& [priority, is] : priorities) {
    rows.push_back(RequestCells(std::to_string(priority), is, {}));
  }
  return {.title = "Priorities", .rows = rows};
}

}  // namespace

Rows LatencyRows(const RunSummary& run) {
  Rows rows = {{"Latency", "mean", "p50", "p90", "p99", "max"}};
  const auto add = [&](const char* label, const LatencySummary& ms) {
    rows.push_back({label});
    for (const std::optional<double>& value : {ms.mean, ms.p50, ms.p90, ms.p99, ms.max}) {
      rows.back().push_back(MillisecondsText(value));
    }
  };
  add("  in the queue", run.latency.queue_ms);
  add("  to first token", run.latency.ttft_ms);
  add("  per output token", run.latency.tpot_ms);
  if (run.preemptions.total > 0) add("  while preempted", run.latency.stall_ms);
  add("  end to end", run.latency.e2e_ms);
  return rows;
}

Rows ObservedRows(const RunResult& run) {
  Rows rows = {{"Observed", "measured", "simulated", "error"}};
  if (!run.metrics.observed) return rows;
  for (const ObservedTrack& track : run.observed) {
    const ObservedMetric& is = run.metrics.observed->at(track.name);
    const auto text = [&](std::optional<double> value) {
      return track.is_share ? ShareText(value) : MetricText("count", value);
    };
    rows.push_back({"  " + track.title, text(is.measured), text(is.simulated),
                    is.error ? absl::StrFormat("%+.1f%%", 100 * *is.error) : "-"});
  }
  return rows;
}

std::vector<Breakdown> Breakdowns(const RunResult& run) {
  const RunSummary& is = run.metrics;
  std::vector<Breakdown> tables;
  if (is.by_priority && is.by_priority->size() > 1) tables.push_back(ByPriority(*is.by_priority));
  if (!is.replicas.empty()) tables.push_back(ByReplica(is));
  return tables;
}

std::size_t BusiestReplica(const RunSummary& run) {
  return std::ranges::max_element(run.replicas, {}, &EngineMetrics::computed_tokens) -
         run.replicas.begin();
}

}  // namespace kvsim::internal
