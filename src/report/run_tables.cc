#include "report/run_tables.h"

#include <algorithm>
#include <functional>
#include <map>
#include <utility>

#include "absl/strings/str_format.h"
#include "base/quantity.h"
#include "report/miss_rows.h"
#include "study/holders/largest_holders.h"
#include "study/metric/metric_text.h"
#include "study/run/time_text.h"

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

Breakdown ByReplica(const RunResult& run) {
  Rows rows = {RequestHeader("", {"tokens\ncomputed", "peak\nallocated"})};
  for (std::size_t i = 0; i < run.metrics.replicas.size(); ++i) {
    const EngineMetrics& is = run.metrics.replicas[i];
    rows.push_back(
        RequestCells(ReplicaName(run, i), is,
                     {FormatCount(is.computed_tokens), FormatBytes(is.ledger.peak[kAllocated])}));
  }
  return {.title = "Replicas", .rows = rows};
}

Row GroupCells(const std::string& name, const GroupMetrics& is) {
  return RequestCells(
      name, is,
      {ShareText(is.held_fraction), is.held_bytes ? FormatBytes(is.held_bytes->peak) : "-"});
}

Breakdown EmptyGroupTable(const std::string& title, const std::string& name) {
  return {.title = title,
          .caption = "A block that requests share counts as held by each of them.",
          .rows = {RequestHeader(name, {"share\nheld", "peak\nheld"})}};
}

Breakdown ByPriority(const std::map<int, GroupMetrics>& priorities) {
  Breakdown table = EmptyGroupTable("Priorities", "priority");
  for (const auto& [priority, is] : priorities) {
    table.rows.push_back(GroupCells(std::to_string(priority), is));
  }
  return table;
}

// The largest holder first.
Breakdown ByTenant(const std::map<std::string, GroupMetrics>& tenants) {
  std::multimap<double, Row, std::greater<>> rows;
  for (const auto& [name, is] : tenants)
    rows.emplace(is.held_fraction.value_or(0), GroupCells(name, is));
  Breakdown table = EmptyGroupTable("Tenants", "tenant");
  for (auto& [share, row] : rows) table.rows.push_back(std::move(row));
  return table;
}

Breakdown ByBurst(const RunResult& run, const std::vector<PreemptionBurst>& bursts) {
  Rows rows = {{"burst", "preemptions", "notes"}};
  for (const PreemptionBurst& burst : bursts) {
    rows.push_back(
        {BurstText(run, burst), FormatCount(burst.preemptions), HoldersText(burst.holders)});
  }
  return {.title = "Bursts of preemptions",
          .caption = "With who held the replica's memory just before the middle one.",
          .rows = rows};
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
  add("  between tokens", run.itl_ms);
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
    rows.push_back(
        {"  " + track.title, text(is.measured), text(is.simulated), ErrorText(is.error)});
  }
  return rows;
}

std::vector<Breakdown> Breakdowns(const RunResult& run) {
  const RunSummary& is = run.metrics;
  std::vector<Breakdown> tables;
  if (is.prefix.miss_rates) tables.push_back({.title = "Misses", .rows = MissRows(run)});
  if (is.holders && !is.holders->bursts.empty()) tables.push_back(ByBurst(run, is.holders->bursts));
  if (is.by_tenant) tables.push_back(ByTenant(*is.by_tenant));
  if (is.by_priority && is.by_priority->size() > 1) tables.push_back(ByPriority(*is.by_priority));
  if (!is.replicas.empty()) tables.push_back(ByReplica(run));
  return tables;
}

std::string BurstText(const RunResult& run, const PreemptionBurst& burst) {
  const std::string start = TimeText(*run.trace, burst.start_ns);
  const std::string end = TimeText(*run.trace, burst.end_ns);
  std::string text = start == end ? "at " + start : absl::StrFormat("from %s to %s", start, end);
  if (!run.metrics.replicas.empty()) text += " on " + ReplicaName(run, burst.replica);
  return text;
}

std::size_t BusiestReplica(const RunResult& run) {
  const std::span<const EngineMetrics> all = run.metrics.replicas;
  const std::size_t prefilling = all.size() - run.config.ranks();
  std::pair<double, std::size_t> busiest;
  for (const std::span<const EngineMetrics> side :
       {all.first(prefilling), all.subspan(prefilling)}) {
    if (side.empty()) continue;
    double sum = 0;
    for (const EngineMetrics& is : side) sum += static_cast<double>(is.computed_tokens);
    const EngineMetrics& most =
        *std::ranges::max_element(side, {}, &EngineMetrics::computed_tokens);
    const double ratio = static_cast<double>(most.computed_tokens * std::ssize(side)) / sum;
    if (ratio > busiest.first) busiest = {ratio, &most - all.data()};
  }
  return busiest.second;
}

std::string ReplicaName(const RunResult& run, std::size_t replica) {
  const bool prefills = &run.config.SideOf(static_cast<int>(replica)) != &run.config;
  const char* const side = prefills ? "prefill " : run.config.prefill ? "decode " : "";
  return absl::StrFormat("%sreplica %d", side, replica);
}

}  // namespace kvsim::internal
