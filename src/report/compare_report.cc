#include <algorithm>

#include "base/quantity.h"
#include "base/text_table.h"
#include "kvsim/report.h"
#include "report/compare_rows.h"
#include "report/page_timeline.h"
#include "study/batch/grid.h"
#include "study/compare/measures.h"
#include "study/metric/metric_text.h"
#include "study/metric/summary_json.h"

namespace kvsim {

using namespace internal;

namespace {

bool IsRecommended(const Comparison& comparison, std::size_t row) {
  return !comparison.verdict.best.empty() && comparison.verdict.best[0] == row;
}

// Null if the run has no such figure.
Json BarOf(const Comparison& comparison, std::size_t index, std::string_view metric) {
  const ComparedRun& row = comparison.runs[index];
  const std::optional<double> value = row.run ? NumberAt(*row.run, metric) : std::nullopt;
  if (!value) return nullptr;
  Json bar = {{"label", VariedLabel(row.varied)},
              {"value", *value},
              {"text", MetricText(metric, value)},
              {"best", IsRecommended(comparison, index)},
              {"marked", row.marks.contains(ComparedRun::Mark::kTurnedAway)}};
  const auto found = row.spread.find(metric);
  if (const auto spread = found == row.spread.end() ? std::nullopt : found->second) {
    bar["spread"] = {{"min", spread->min}, {"max", spread->max}};
  }
  return bar;
}

// Of the runs that have timelines.
Json BarCharts(const CompareResult& result) {
  std::vector<Measure> measures(Measures().begin(), Measures().end());
  measures.push_back({.metric = "block_table_entries.mean", .name = "block-table entries"});
  Json charts = Json::array();
  for (const Measure& measure : measures) {
    const auto& gaps = result.comparison.verdict.differences;
    if (measure.concern == Concern::kGpus &&
        std::ranges::count(gaps, measure.metric, &ComparisonVerdict::Difference::metric) == 0) {
      continue;
    }
    Json bars = Json::array();
    for (const auto& [row, run] : result.timelines) {
      Json bar = BarOf(result.comparison, row, measure.metric);
      if (!bar.is_null()) bars.push_back(std::move(bar));
    }
    if (bars.empty()) continue;
    charts.push_back({{"title", measure.name},
                      {"better", measure.higher_is_better ? "higher" : "lower"},
                      {"bars", bars}});
  }
  return charts;
}

void AddPictures(const CompareResult& result, Page& page) {
  const Comparison& comparison = result.comparison;
  const std::size_t drawn = result.timelines.size();
  page.Add(
      "bars", drawn < comparison.runs.size() ? "Some of the runs, side by side" : "Side by side",
      "A whisker is the range of jittered repeats: gaps of that size are chance. A pale bar is "
      "a run that served fewer requests.",
      {{"charts", BarCharts(result)}});
  Json timelines = Json::array();
  std::size_t first = 0;
  for (const auto& [row, run] : result.timelines) {
    if (IsRecommended(comparison, row)) first = timelines.size();
    timelines.push_back(TimelineData(run, VariedLabel(comparison.runs[row].varied),
                                     std::min(kMostPagePoints, 3 * kMostPagePoints / drawn)));
  }
  AddTimelines(page, std::move(timelines), first);
}

std::vector<const RunSummary*> RunsThatStarted(const Comparison& comparison) {
  std::vector<const RunSummary*> runs;
  for (const ComparedRun& row : comparison.runs) {
    if (row.run) runs.push_back(&*row.run);
  }
  return runs;
}

std::vector<std::string> DifferenceLines(const Comparison& comparison) {
  std::vector<std::string> lines;
  lines.reserve(comparison.verdict.differences.size());
  for (const auto& gap : comparison.verdict.differences) lines.push_back(Capitalized(gap.text));
  return lines;
}

}  // namespace

std::string TextReport(const CompareResult& result) {
  const Comparison& comparison = result.comparison;
  const std::vector<std::string> differences = DifferenceLines(comparison);
  return Wrap("", comparison.verdict.text) + Paragraphs("", comparison.verdict.by_gpus) +
         (differences.empty() ? "" : "\nWhat differs by more than chance:\n") +
         Paragraphs("  * ", differences) + "\n" + FoldedText(CompareTable(comparison)) + "\n" +
         Paragraphs("- ", CompareNotes(comparison)) + "\n" +
         FactsText(DeploymentFacts(RunsThatStarted(comparison)));
}

std::string HtmlReport(const CompareResult& result, const BatchOptions& /*options*/) {
  const Comparison& comparison = result.comparison;
  const std::vector<const RunSummary*> runs = RunsThatStarted(comparison);
  const std::vector<std::size_t>& best = comparison.verdict.best;
  Page page("Comparing " + FormatCount(std::ssize(comparison.runs), "run"), runs[0]->trace.files);
  const std::optional<RunSummary>& taken = comparison.runs[best.empty() ? 0 : best[0]].run;
  page.NameDeployment(taken ? *taken : *runs[0]);
  std::vector<std::string> answer = DifferenceLines(comparison);
  answer.insert(answer.begin(), comparison.verdict.by_gpus.begin(),
                comparison.verdict.by_gpus.end());
  answer.insert(answer.begin(), comparison.verdict.text);
  page.AddNotes("answer lead", answer);
  page.AddNotes("warning", comparison.warnings);
  page.AddTable("",
                "Waste is the share of the allocated bytes that is not payload. TTFT is the time "
                "to the first token, and TPOT that per later token.",
                RowsOf(CompareTable(comparison)),
                best.empty() ? best : std::vector{TableRowOf(comparison, best[0])});
  page.AddNotes("caption", CompareNotes(comparison));
  if (!result.timelines.empty()) AddPictures(result, page);
  page.AddDeployment(runs);
  page.AddSettings(result.command, result.summary["settings"]);
  return page.Html();
}

}  // namespace kvsim
