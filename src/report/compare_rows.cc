#include "report/compare_rows.h"

#include <algorithm>
#include <functional>
#include <nlohmann/json.hpp>
#include <set>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "study/batch/metric_text.h"
#include "study/batch/runs.h"

namespace kvsim {
namespace {

struct CompareColumn {
  std::string heading;
  std::function<std::string(const Json& run)> cell;  // empty if there is nothing to say
};

// With the half-range of its repeats, where that is large enough to matter.
CompareColumn MetricColumn(std::string heading, std::string metric) {
  return {std::move(heading), [metric = std::move(metric)](const Json& run) {
            const std::optional<double> value = NumberAt(run, metric);
            const Json spread = run.value("spread", Json::object()).value(metric, Json());
            std::string text = MetricText(metric, value);
            if (spread.is_null()) return text;
            const double half = (spread["max"].get<double>() - spread["min"].get<double>()) / 2;
            return half > 0.01 * *value ? text + " ±" + MetricText(metric, half) : text;
          }};
}

CompareColumn ShownIf(const std::string& nonzero, CompareColumn column) {
  return {column.heading, [nonzero, cell = column.cell](const Json& run) {
            return NumberAt(run, nonzero).value_or(0) > 0 ? cell(run) : "";
          }};
}

// Causes are shares of the same whole as the waste, so they add up to it.
CompareColumn CauseColumn(std::string heading, const std::string& cause) {
  return ShownIf("ledger.mean." + cause,
                 {std::move(heading), [cause](const Json& run) {
                    const Json& mean = run["ledger"]["mean"];
                    const double held =
                        mean["allocated_bytes"].get<double>() + mean["shared_bytes"].get<double>();
                    return MetricText("waste_fraction", mean[cause].get<double>() / held);
                  }});
}

std::vector<CompareColumn> CompareColumns() {
  const auto unseen = [](const Json& run) {
    return absl::StrFormat("+%s", MetricTextAt(run, "unseen_hit_rate"));
  };
  return {MetricColumn("waste", "ledger.mean.waste_fraction"),
          CauseColumn("=\nrounding", "rounding_bytes"),
          CauseColumn("+ out of\nwindow", "out_of_window_bytes"),
          CauseColumn("+\nreserved", "reserved_bytes"),
          CauseColumn("+\npadding", "padding_bytes"),
          MetricColumn("peak\nallocated", "ledger.peak.allocated_bytes"),
          MetricColumn("hit\nrate", "prefix.hit_rate"),
          ShownIf("unseen_hit_rate", {"unseen\nat most", unseen}),
          ShownIf("offload.capacity_bytes", MetricColumn("host\nloaded", "offload.loaded_bytes")),
          ShownIf("fleet.duplicated_bytes", MetricColumn("duplicated", "fleet.duplicated_bytes")),
          MetricColumn("preempt-\nions", "preemptions.total"),
          MetricColumn("mean\nrunning", "concurrency.mean"),
          MetricColumn("TTFT\np99", "latency.ttft_ms.p99"),
          MetricColumn("TPOT\np99", "latency.tpot_ms.p99"),
          ShownIf("slo.attainment", MetricColumn("within\nSLO", "slo.attainment")),
          MetricColumn("table\nentries", "block_table_entries.mean")};
}

void AppendColumn(const Json& runs, const CompareColumn& column, Rows& rows) {
  std::vector<std::string> cells = {column.heading};
  for (const Json& run : runs) cells.push_back(column.cell(run));
  if (std::ranges::count(cells, "") == std::ssize(runs)) return;
  for (std::size_t i = 0; i < cells.size(); ++i) rows[i].push_back(std::move(cells[i]));
}

}  // namespace

std::string MarksText(const Json& run) {
  return absl::StrJoin(std::vector<std::string>(run["marks"].begin(), run["marks"].end()), "; ");
}

Rows CompareRows(const Json& comparison) {
  const Json& runs = comparison["runs"];
  Rows rows(runs.size() + 1);
  for (const auto& axis : runs[0]["varied"].items()) {
    const auto cell = [&](const Json& run) {
      return VariedText(axis.key(), run["varied"][axis.key()]);
    };
    AppendColumn(runs, {axis.key(), cell}, rows);
  }
  for (const CompareColumn& column : CompareColumns()) {
    const auto cell = [&](const Json& run) {
      return run.contains("error") ? "" : column.cell(run);
    };
    AppendColumn(runs, {column.heading, cell}, rows);
  }
  AppendColumn(runs, {"notes", MarksText}, rows);
  return rows;
}

std::vector<std::string> CompareNotes(const Json& comparison) {
  constexpr std::size_t kMostRemarks = 10;
  const int repeats = comparison["repeats"];
  std::vector<std::string> notes = comparison["notes"];
  notes.push_back(absl::StrFormat(
      "Rows show exact runs. %s also ran %d times with jittered arrivals, and ± is half "
      "the range, where that is over 1%%.",
      repeats > 0 ? "Each" : "The first", repeats > 0 ? repeats : kUsualRepeats));
  // What only some rows have to say, each thing once.
  std::set<std::string> said = comparison["warnings"];
  const std::size_t most = notes.size() + kMostRemarks;
  for (const Json& run : comparison["runs"]) {
    for (const std::string remark : run.contains("error") ? run["error"] : run["warnings"]) {
      if (notes.size() == most || !said.insert(remark).second) continue;
      notes.push_back(absl::StrFormat("%s: %s.", VariedLabel(run["varied"]), remark));
    }
  }
  return notes;
}

}  // namespace kvsim
