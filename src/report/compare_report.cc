#include <algorithm>

#include "base/quantity.h"
#include "base/text_table.h"
#include "kvsim/report.h"
#include "report/compare_rows.h"
#include "report/page_timeline.h"
#include "study/batch/grid.h"
#include "study/batch/parallel.h"
#include "study/compare/verdict.h"
#include "study/metric/metric_text.h"

namespace kvsim {

using namespace internal;

namespace {

constexpr std::size_t kMostRowsDrawn = 16;

// The rows that get pictures: the first few that started, and the best.
std::vector<std::size_t> RowsDrawn(const Json& comparison) {
  std::vector<std::size_t> rows;
  for (std::size_t row = 0; row < comparison["runs"].size(); ++row) {
    if (rows.size() < kMostRowsDrawn && !comparison["runs"][row].contains("error"))
      rows.push_back(row);
  }
  const Json& best = comparison["verdict"]["best"];
  if (!best.empty() && best[0] > rows.back()) rows.back() = best[0];
  return rows;
}

Json BarCharts(const Json& runs, const std::vector<std::size_t>& rows) {
  std::vector<Measure> measures(Measures().begin(), Measures().end());
  measures.push_back({.metric = "block_table_entries.mean", .name = "block-table entries"});
  Json charts = Json::array();
  for (const Measure& measure : measures) {
    Json bars = Json::array();
    for (const std::size_t row : rows) {
      const Json& run = runs[row];
      const std::optional<double> value = NumberAt(run, measure.metric);
      if (!value) continue;
      bars.push_back(
          {{"label", VariedLabel(run["varied"])},
           {"value", *value},
           {"text", MetricText(measure.metric, value)},
           {"marked", HasMark(run, "turned_away")},
           {"spread", run.value("spread", Json::object()).value(measure.metric, Json())}});
    }
    if (bars.empty()) continue;
    charts.push_back({{"title", measure.name},
                      {"better", measure.higher_is_better ? "higher" : "lower"},
                      {"bars", bars}});
  }
  return charts;
}

std::vector<const Json*> RunsOf(const Json& comparison) {
  std::vector<const Json*> runs;
  for (const Json& run : comparison["runs"]) runs.push_back(&run);
  return runs;
}

std::vector<std::string> DifferenceLines(const Json& comparison) {
  std::vector<std::string> lines;
  for (const Json& gap : comparison["verdict"]["differences"]) lines.push_back(gap["text"]);
  return lines;
}

}  // namespace

std::string TextReport(const CompareResult& result) {
  const Json& comparison = result.summary;
  return DeploymentText(RunsOf(comparison)) + RowsText(CompareRows(comparison)) + "\n" +
         Wrap("", comparison["verdict"]["text"].get<std::string>()) +
         Paragraphs("  * ", DifferenceLines(comparison)) + "\n" +
         Paragraphs("- ", CompareNotes(comparison));
}

std::string HtmlReport(const CompareResult& result, const BatchOptions& options) {
  const Json& comparison = result.summary;
  const Json& runs = comparison["runs"];
  const std::vector<std::size_t> rows = RowsDrawn(comparison);
  Page page("Comparing " + FormatCount(std::ssize(runs), "run"), result.rows[0].trace->files);
  page.AddNotes("caption", DeploymentLines(RunsOf(comparison)));
  std::vector<std::string> verdict = DifferenceLines(comparison);
  verdict.insert(verdict.begin(), comparison["verdict"]["text"].get<std::string>());
  page.AddNotes("answer lead", verdict);
  page.AddNotes("warning", comparison["warnings"]);
  page.AddTable("",
                "Waste is the share of what requests hold that is not payload. TTFT is the time to "
                "the first token, and TPOT that per later token.",
                CompareRows(comparison));
  page.AddNotes("caption", CompareNotes(comparison));
  page.Add(
      "bars", rows.size() < runs.size() ? "Some of the runs, side by side" : "Side by side",
      "A whisker is the range of jittered repeats: gaps of that size are chance. A pale bar is "
      "a run that served fewer requests.",
      {{"charts", BarCharts(runs, rows)}});

  std::vector<Json> timelines(rows.size());
  ParallelFor(rows.size(), options.threads, [&](std::size_t i) {
    timelines[i] =
        TimelineData(result.rows[rows[i]], options.replay, VariedLabel(runs[rows[i]]["varied"]),
                     std::min(kMostPagePoints, 3 * kMostPagePoints / rows.size()));
  });
  const Json& best = comparison["verdict"]["best"];
  AddTimelines(
      page, timelines,
      best.empty() ? 0 : std::ranges::find(rows, best[0].get<std::size_t>()) - rows.begin());
  page.AddSettings(result.command, comparison["settings"]);
  return page.Html();
}

}  // namespace kvsim
