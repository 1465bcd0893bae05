#include "report/compare_rows.h"

#include <algorithm>
#include <functional>
#include <map>
#include <nlohmann/json.hpp>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "study/batch/grid.h"
#include "study/batch/runs.h"
#include "study/metric/metric_text.h"

namespace kvsim::internal {
namespace {

constexpr std::size_t kMostRemarks = 10;

struct CompareColumn {
  std::string heading;
  std::function<std::string(const Json& run)> cell;  // empty if there is nothing to say
  std::string metric;                                // whose spread stands below the cell
};

CompareColumn MetricColumn(std::string heading, const std::string& metric) {
  return {std::move(heading), [metric](const Json& run) { return MetricTextAt(run, metric); },
          metric};
}

CompareColumn ShownIf(const std::string& nonzero, CompareColumn column) {
  column.cell = [nonzero, cell = column.cell](const Json& run) {
    return NumberAt(run, nonzero).value_or(0) > 0 ? cell(run) : "";
  };
  return column;
}

std::string HalfRange(const Json& spreads, const std::string& metric) {
  const Json spread = spreads.value(metric, Json());
  if (spread.is_null()) return "";
  const double half = (spread["max"].get<double>() - spread["min"].get<double>()) / 2;
  const std::string text = MetricText(metric, half);
  const bool shows = text.find_first_of("123456789") != std::string::npos;
  return absl::StrFormat("±%s", shows && half > 1e-4 * spread["max"].get<double>() ? text : "0");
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
  const auto slo = [](const Json& run) {
    return run["settings"].contains("slo") ? MetricTextAt(run, "slo.attainment") : "";
  };
  const auto imbalance = [](const Json& run) {
    return run["replicas"].empty() ? "" : MetricTextAt(run, "fleet.imbalance.computed_tokens");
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
          {"busiest\n/ mean", imbalance},
          MetricColumn("preempt-\nions", "preemptions.total"),
          MetricColumn("mean\nrunning", "concurrency.mean"),
          MetricColumn("TTFT\np99", "latency.ttft_ms.p99"),
          MetricColumn("TPOT\np99", "latency.tpot_ms.p99"),
          {"within\nSLO", slo, "slo.attainment"},
          MetricColumn("table\nentries", "block_table_entries.mean")};
}

// A run that was repeated has a second row, for its spread.
void AppendColumn(const Json& runs, const CompareColumn& column, Rows& rows) {
  std::vector<std::string> cells = {column.heading};
  bool says_something = false;
  for (const Json& run : runs) {
    cells.push_back(column.cell(run));
    says_something = says_something || !cells.back().empty();
    if (run.contains("spread")) cells.push_back(HalfRange(run["spread"], column.metric));
  }
  if (!says_something) return;
  rows.resize(cells.size());
  for (std::size_t i = 0; i < cells.size(); ++i) rows[i].push_back(std::move(cells[i]));
}

// Each once, with the first run that makes it unless all do.
void AddCompareAssumptions(const Json& runs, std::vector<std::string>& notes) {
  std::vector<std::pair<std::string, const Json*>> firsts;
  std::map<std::string, std::size_t> counts;
  std::size_t started = 0;
  for (const Json& run : runs) {
    if (run.contains("error")) continue;
    ++started;
    for (const std::string note : run["assumptions"]) {
      if (++counts[note] == 1) firsts.emplace_back(note, &run);
    }
  }
  firsts.resize(std::min(firsts.size(), kMostRemarks));
  for (const auto& [note, run] : firsts) {
    const std::size_t count = counts[note];
    std::string where = count < started ? " for " + VariedLabel((*run)["varied"]) : "";
    if (count > 1 && count < started) absl::StrAppendFormat(&where, " and %d more", count - 1);
    notes.push_back(absl::StrFormat("Assumed%s: %s.", where, note));
  }
}

}  // namespace

std::string MarksText(const Json& run) {
  return absl::StrJoin(std::vector<std::string>(run["marks"].begin(), run["marks"].end()), "; ");
}

Rows CompareRows(const Json& comparison) {
  const Json& runs = comparison["runs"];
  Rows rows;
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
    AppendColumn(runs, {column.heading, cell, column.metric}, rows);
  }
  AppendColumn(runs, {"notes", MarksText}, rows);
  return rows;
}

std::vector<std::string> CompareNotes(const Json& comparison) {
  const int repeats = comparison["repeats"];
  std::vector<std::string> notes = comparison["notes"];
  notes.push_back(absl::StrFormat(
      "Rows show exact runs. %s also ran %d times with jittered arrivals; ± is half the range.",
      repeats > 0 ? "Each" : "The first", repeats > 0 ? repeats : kUsualRepeats));
  // What only some rows have to say; of remarks that differ only in their numbers, the first.
  std::set<std::string> said;
  const auto is_new = [&](std::string remark) {
    std::erase_if(remark, [](char c) { return absl::ascii_isdigit(c) || c == ','; });
    return said.insert(remark).second;
  };
  for (const std::string warning : comparison["warnings"]) is_new(warning);
  const std::size_t most = notes.size() + kMostRemarks;
  for (const Json& run : comparison["runs"]) {
    for (const std::string remark : run.contains("error") ? run["error"] : run["warnings"]) {
      if (notes.size() == most || !is_new(remark)) continue;
      notes.push_back(absl::StrFormat("%s: %s.", VariedLabel(run["varied"]), remark));
    }
  }
  AddCompareAssumptions(comparison["runs"], notes);
  return notes;
}

}  // namespace kvsim::internal
