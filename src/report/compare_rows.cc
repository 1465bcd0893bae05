#include "report/compare_rows.h"

#include <algorithm>
#include <functional>
#include <map>
#include <set>
#include <span>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "base/quantity.h"
#include "report/ledger_rows.h"
#include "report/miss_rows.h"
#include "study/batch/grid.h"
#include "study/batch/runs.h"
#include "study/metric/metric_text.h"
#include "study/metric/summary_json.h"

namespace kvsim::internal {
namespace {

constexpr std::size_t kMostRemarks = 10;

struct CompareColumn {
  std::string heading;
  std::function<std::string(const ComparedRun&)> cell;  // empty if there is nothing to say
  std::string metric;                                   // whose spread stands below the cell
};

// `cell` reads the run of a row that started.
CompareColumn RunColumn(std::string heading, std::function<std::string(const RunSummary&)> cell,
                        std::string metric = "") {
  return {
      std::move(heading),
      [cell = std::move(cell)](const ComparedRun& row) { return row.run ? cell(*row.run) : ""; },
      std::move(metric)};
}

enum class Shown : std::uint8_t { kAlways, kIfKnown, kIfAboveZero };

CompareColumn MetricColumn(std::string heading, const std::string& metric,
                           Shown shown = Shown::kAlways) {
  const auto cell = [metric, shown](const RunSummary& run) {
    const std::optional<double> value = NumberAt(run, metric);
    const bool is_hidden = shown != Shown::kAlways && !value;
    return is_hidden || (shown == Shown::kIfAboveZero && value == 0) ? ""
                                                                     : MetricText(metric, value);
  };
  return RunColumn(std::move(heading), cell, metric);
}

std::string HalfRange(const ComparedRun& row, const std::string& metric) {
  const auto found = row.spread.find(metric);
  const std::optional<Spread> spread = found == row.spread.end() ? std::nullopt : found->second;
  if (!spread) return "";
  const double half = (spread->max - spread->min) / 2;
  const std::string text = MetricText(metric, half);
  const bool shows = text.find_first_of("123456789") != std::string::npos;
  return absl::StrFormat("±%s", shows && half > 1e-4 * spread->max ? text : "0");
}

// Causes are shares of the same whole as the waste, so they add up to it.
void AddWasteColumns(std::vector<CompareColumn>& columns) {
  columns.push_back(MetricColumn("waste", "ledger.mean.physical_waste_fraction"));
  for (const WastePart& part : kWasteParts) {
    const auto cell = [column = part.column](const RunSummary& run) {
      const MeanLedger& mean = run.ledger.mean;
      return mean[column] > 0 ? ShareText(mean[column] / mean[kAllocated]) : "";
    };
    std::string heading = (&part == kWasteParts.data() ? "= " : "+ ") + std::string(part.name);
    heading[heading.rfind(' ')] = '\n';
    columns.push_back(RunColumn(heading, cell));
  }
}

// The misses that depend on the deployment, as shares of the prompt tokens.
void AddMissColumns(std::vector<CompareColumn>& columns) {
  for (std::size_t cause = kOtherReplica; cause < kMissCauses; ++cause) {
    std::string heading(kMissParts[cause].name);
    std::ranges::replace(heading, ' ', '\n');
    columns.push_back(MetricColumn(
        heading, "prefix.miss_rates." + std::string(kMissCauseNames[cause]), Shown::kIfAboveZero));
  }
}

std::vector<CompareColumn> CompareColumns(std::span<const ComparedRun> rows) {
  std::vector<CompareColumn> columns;
  columns.reserve(rows[0].varied.size());
  for (std::size_t i = 0; i < rows[0].varied.size(); ++i) {
    columns.push_back({ShortName(rows[0].varied[i].name),
                       [i](const ComparedRun& row) { return VariedText(row.varied[i]); }});
  }
  if (std::ranges::any_of(rows,
                          [](auto& row) { return row.run && row.run->deployment.gpus > 1; })) {
    columns.push_back(
        RunColumn("GPUs", [](auto& run) { return FormatCount(run.deployment.gpus); }));
  }
  AddWasteColumns(columns);
  const auto unseen = [](const ComparedRun& row) {
    return row.unseen_hit_rate > 0 ? "+" + ShareText(row.unseen_hit_rate) : "";
  };
  const auto imbalance = [](const RunSummary& run) {
    return run.replicas.empty() ? "" : MetricText("", run.fleet.imbalance.computed_tokens);
  };
  columns.insert(columns.end(),
                 {MetricColumn("peak\nallocated", "ledger.peak.allocated_bytes"),
                  MetricColumn("peak\nusage", "kv_cache_usage.peak", Shown::kIfKnown),
                  MetricColumn("hit\nrate", "prefix.hit_rate"),
                  {"could\nadd", unseen}});
  AddMissColumns(columns);
  columns.insert(columns.end(),
                 {MetricColumn("loaded\nfrom CPU", "offload.loaded_bytes", Shown::kIfAboveZero),
                  MetricColumn("duplicated", "fleet.duplicated_bytes", Shown::kIfAboveZero),
                  RunColumn("busiest\n/ mean", imbalance),
                  MetricColumn("preempt-\nions", "preemptions.total"),
                  MetricColumn("mean\nrunning", "concurrency.mean"),
                  MetricColumn("TTFT\np99", "latency.ttft_ms.p99"),
                  MetricColumn("TPOT\np99", "latency.tpot_ms.p99"),
                  MetricColumn("output\ntokens/s", "throughput.output_tokens_per_s"),
                  MetricColumn("within\nSLO", "slo.attainment", Shown::kIfKnown),
                  MetricColumn("table\nentries", "block_table_entries.mean"),
                  {"notes", MarksText}});
  return columns;
}

// Each once, with the first run that makes it unless all do.
void AddCompareAssumptions(std::span<const ComparedRun> rows, std::vector<std::string>& notes) {
  std::vector<std::pair<std::string, const ComparedRun*>> firsts;
  std::map<std::string, std::size_t> counts;
  std::size_t started = 0;
  for (const ComparedRun& row : rows) {
    if (!row.run) continue;
    ++started;
    for (const std::string& note : row.run->assumptions) {
      if (++counts[note] == 1) firsts.emplace_back(note, &row);
    }
  }
  firsts.resize(std::min(firsts.size(), kMostRemarks));
  for (const auto& [note, row] : firsts) {
    const std::size_t count = counts[note];
    std::string where = count < started ? " for " + VariedLabel(row->varied) : "";
    if (count > 1 && count < started) absl::StrAppendFormat(&where, " and %d more", count - 1);
    notes.push_back(absl::StrFormat("Assumed%s: %s.", where, note));
  }
}

}  // namespace

std::string MarksText(const ComparedRun& row) {
  return absl::StrJoin(row.marks, "; ",
                       [](std::string* text, auto& mark) { *text += mark.second; });
}

Rows CompareRows(const Comparison& comparison) {
  Rows rows;
  for (const CompareColumn& column : CompareColumns(comparison.runs)) {
    Row cells = {column.heading};
    bool says_something = false;
    for (const ComparedRun& run : comparison.runs) {
      cells.push_back(column.cell(run));
      says_something = says_something || !cells.back().empty();
      if (!run.spread.empty()) cells.push_back(HalfRange(run, column.metric));
    }
    if (!says_something) continue;
    rows.resize(cells.size());
    for (std::size_t i = 0; i < cells.size(); ++i) rows[i].push_back(std::move(cells[i]));
  }
  return rows;
}

std::size_t TableRowOf(const Comparison& comparison, std::size_t run) {
  const auto has_two = [](const ComparedRun& row) { return !row.spread.empty(); };
  return run + std::ranges::count_if(std::span(comparison.runs).first(run), has_two);
}

std::vector<std::string> CompareNotes(const Comparison& comparison) {
  const int repeats = comparison.repeats;
  std::vector<std::string> notes = comparison.notes;
  notes.push_back(absl::StrFormat(
      "Rows show exact runs. %s also ran %d times with jittered arrivals; ± is half the range.",
      repeats > 0 ? "Each" : "The first", repeats > 0 ? repeats : kUsualRepeats));
  // What only some rows have to say; of remarks that differ only in their numbers, the first.
  std::set<std::string> said;
  const auto is_new = [&](std::string remark) {
    std::erase_if(remark, [](char c) { return absl::ascii_isdigit(c) || c == ','; });
    return said.insert(remark).second;
  };
  for (const std::string& warning : comparison.warnings) is_new(warning);
  const std::size_t most = notes.size() + kMostRemarks;
  for (const ComparedRun& row : comparison.runs) {
    for (const std::string& remark : row.run ? row.run->warnings : std::vector{row.error}) {
      if (notes.size() == most || !is_new(remark)) continue;
      notes.push_back(absl::StrFormat("%s: %s.", VariedLabel(row.varied), remark));
    }
  }
  AddCompareAssumptions(comparison.runs, notes);
  return notes;
}

}  // namespace kvsim::internal
