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
using CompareColumns = std::vector<CompareColumn>;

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

CompareColumns VariedColumns(std::span<const ComparedRun> runs) {
  CompareColumns columns;
  columns.reserve(runs[0].varied.size());
  for (std::size_t i = 0; i < runs[0].varied.size(); ++i) {
    columns.push_back({ShortName(runs[0].varied[i].name),
                       [i](const ComparedRun& row) { return VariedText(row.varied[i]); }});
  }
  return columns;
}

// Causes are shares of the same whole as the waste, so they add up to it.
CompareColumns MemoryColumns(bool with_gpus) {
  CompareColumns columns;
  if (with_gpus) {
    columns.push_back(
        RunColumn("GPUs", [](auto& run) { return FormatCount(run.deployment.gpus); }));
  }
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
  columns.push_back(MetricColumn("peak\nallocated", "ledger.peak.allocated_bytes"));
  columns.push_back(MetricColumn("peak\nusage", "kv_cache_usage.peak", Shown::kIfKnown));
  return columns;
}

// With the misses that depend on the deployment, as shares of the prompt tokens.
CompareColumns HitColumns() {
  const auto unseen = [](const ComparedRun& row) {
    return row.unseen_hit_rate > 0 ? "+" + ShareText(row.unseen_hit_rate) : "";
  };
  CompareColumns columns = {MetricColumn("hit\nrate", "prefix.hit_rate"), {"could\nadd", unseen}};
  for (std::size_t cause = kOtherReplica; cause < kMissCauses; ++cause) {
    std::string heading(kMissParts[cause].name);
    std::ranges::replace(heading, ' ', '\n');
    columns.push_back(MetricColumn(
        heading, "prefix.miss_rates." + std::string(kMissCauseNames[cause]), Shown::kIfAboveZero));
  }
  columns.push_back(MetricColumn("loaded\nfrom CPU", "offload.loaded_bytes", Shown::kIfAboveZero));
  columns.push_back(MetricColumn("duplicated", "fleet.duplicated_bytes", Shown::kIfAboveZero));
  return columns;
}

CompareColumns ServiceColumns() {
  const auto imbalance = [](const RunSummary& run) {
    return run.replicas.empty() ? "" : MetricText("", run.fleet.imbalance.computed_tokens);
  };
  return {RunColumn("busiest\n/ mean", imbalance),
          MetricColumn("preempt-\nions", "preemptions.total"),
          MetricColumn("mean\nrunning", "concurrency.mean"),
          MetricColumn("TTFT\np99", "latency.ttft_ms.p99"),
          MetricColumn("TPOT\np99", "latency.tpot_ms.p99"),
          MetricColumn("output\ntokens/s", "throughput.output_tokens_per_s"),
          MetricColumn("within\nSLO", "slo.attainment", Shown::kIfKnown),
          MetricColumn("table\nentries", "block_table_entries.mean"),
          {"notes", MarksText}};
}

// Leaves out the columns that say nothing about any run.
Columns Filled(const CompareColumns& columns, std::span<const ComparedRun> runs) {
  Columns filled;
  for (const CompareColumn& column : columns) {
    Column cells = {column.heading};
    bool says_something = false;
    for (const ComparedRun& run : runs) {
      cells.push_back(column.cell(run));
      says_something = says_something || !cells.back().empty();
      if (!run.spread.empty()) cells.push_back(HalfRange(run, column.metric));
    }
    if (says_something) filled.push_back(std::move(cells));
  }
  return filled;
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

WideTable CompareTable(const Comparison& comparison) {
  const std::vector<ComparedRun>& runs = comparison.runs;
  const bool with_gpus =
      std::ranges::any_of(runs, [](auto& row) { return row.run && row.run->deployment.gpus > 1; });
  return {.labels = Filled(VariedColumns(runs), runs),
          .topics = {Filled(MemoryColumns(with_gpus), runs), Filled(HitColumns(), runs),
                     Filled(ServiceColumns(), runs)}};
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
