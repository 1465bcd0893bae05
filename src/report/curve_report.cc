#include <algorithm>
#include <map>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "base/quantity.h"
#include "kvsim/report.h"
#include "report/page.h"
#include "study/metric/metric_text.h"

namespace kvsim {

using namespace internal;

namespace {

constexpr const char* kCurveCaveat =
    "Requests go one at a time, with no clock. Running requests hold memory too, so a real pool "
    "must be larger: see kvsim fit.";

std::string CapacityText(const Json& size) {
  std::string blocks = FormatCount(size["capacity_blocks"], "block");
  if (size["capacity_bytes"].is_null()) return blocks;
  return absl::StrFormat("%s (%s)", FormatBytes(size["capacity_bytes"]), blocks);
}

std::vector<std::string> CurveAnswers(const Json& summary) {
  std::vector<std::string> answers;
  for (const Json& curve : summary["curves"]) {
    std::vector<std::string> reaches;
    for (const Json& reach : curve["lru_reaches"]) {
      reaches.push_back(
          absl::StrFormat("%.0f%% at %s", 100 * reach["share"].get<double>(), CapacityText(reach)));
    }
    answers.push_back(
        curve["ideal_hit_rate"].is_null()
            ? "The hit rate is unknown."
            : absl::StrFormat("With blocks of %s an unlimited cache hits %s of prompt tokens.",
                              FormatCount(curve["block_size"], "token"),
                              MetricTextAt(curve, "ideal_hit_rate")));
    if (!reaches.empty())
      answers.back() += " Of that, LRU reaches " + absl::StrJoin(reaches, ", ") + ".";
  }
  return answers;
}

// A row for each size, and a column for each eviction policy.
Rows CurveRows(const Json& summary) {
  Rows rows = {{"cache size", "block size"}};
  for (const std::string eviction : summary["settings"]["eviction"]) rows[0].push_back(eviction);
  rows[0].emplace_back("unlimited");
  std::map<std::pair<Tokens, Blocks>, std::map<std::string, const Json*>> sizes;
  for (const Json& point : summary["points"]) {
    sizes[{point["block_size"], point["capacity_blocks"]}][point["eviction"]] = &point;
  }
  for (const Json& curve : summary["curves"]) {
    for (const auto& [size, points] : sizes) {
      if (size.first != curve["block_size"]) continue;
      rows.push_back({CapacityText(*points.begin()->second), FormatCount(size.first)});
      for (const std::string eviction : summary["settings"]["eviction"]) {
        rows.back().push_back(MetricTextAt(*points.at(eviction), "hit_rate"));
      }
      rows.back().push_back(MetricTextAt(curve, "ideal_hit_rate"));
    }
  }
  return rows;
}

// Sizes are in GiB, or without a model in thousands of tokens, so that block sizes share an axis.
void AddCurvePoint(const Json& size, const Json& curve, double hit_rate, Json& series) {
  const double blocks = size["capacity_blocks"];
  const double unit = curve["block_bytes"].is_null() ? curve["block_size"].get<double>() / 1000
                                                     : curve["block_bytes"].get<double>() / kGiB;
  if (blocks > 0) series["points"].push_back({blocks * unit, 100 * hit_rate});
}

Json LruSeries(const HitCurveResult& result, std::size_t index, Json series) {
  for (const Json& point : result.fine_lru[index]) {
    AddCurvePoint(point, result.summary["curves"][index], point["hit_rate"], series);
  }
  return series;
}

// Every policy at one block size.
Json PolicySeries(const HitCurveResult& result, std::size_t index) {
  const Json& curve = result.summary["curves"][index];
  const double ideal = curve["ideal_hit_rate"];
  Json unlimited =
      NewSeries("Unlimited cache", "dashed", "faint", "the most that this trace can hit");
  for (const Json& point : result.fine_lru[index]) AddCurvePoint(point, curve, ideal, unlimited);
  Json marks = NewSeries("LRU at 90, 95, 99% of unlimited", "dots", SeriesColor(0));
  for (const Json& reach : curve["lru_reaches"]) {
    AddCurvePoint(reach, curve, ideal * reach["share"].get<double>(), marks);
  }
  const Json lru =
      NewSeries("LRU", "line", SeriesColor(0), "least recently used goes first, as in vLLM");
  Json all = {unlimited, LruSeries(result, index, lru), marks};
  for (std::size_t color = 0; const std::string eviction : result.summary["settings"]["eviction"]) {
    if (eviction == "lru") continue;
    all.push_back(NewSeries(eviction, "ringed", SeriesColor(++color),
                            eviction == "belady" ? "the best possible: it knows the future" : ""));
    for (const Json& point : result.summary["points"]) {
      if (point["eviction"] != eviction || point["block_size"] != curve["block_size"]) continue;
      AddCurvePoint(point, curve, point["hit_rate"], all.back());
    }
  }
  return all;
}

void AddCurveCharts(const HitCurveResult& result, Page& page) {
  constexpr std::size_t kMostCurvesDrawn = 7;
  const Json& curves = result.summary["curves"];
  const std::size_t drawn = std::min(kMostCurvesDrawn, curves.size());
  const auto add = [&](const std::string& title, const Json& series) {
    const char* unit = curves[0]["block_bytes"].is_null() ? "thousand tokens" : "GiB";
    page.Add("lines", title, "",
             {{"series", series},
              {"x_label", absl::StrFormat("cache size (%s)", unit)},
              {"x_unit", unit},
              {"y_label", "prompt tokens hit (%)"},
              {"y_unit", "%"},
              {"height", 400}});
  };
  Json by_size = Json::array();
  for (std::size_t i = 0; i < drawn; ++i) {
    const std::string name = absl::StrFormat("LRU, block %s", curves[i]["block_size"].dump());
    by_size.push_back(LruSeries(result, i, NewSeries(name, "line", SeriesColor(i))));
  }
  if (drawn > 1) add("LRU at each block size", by_size);
  for (std::size_t i = 0; i < drawn; ++i) {
    add(absl::StrFormat("Blocks of %s", FormatCount(curves[i]["block_size"], "token")),
        PolicySeries(result, i));
  }
}

}  // namespace

std::string TextReport(const HitCurveResult& result) {
  const Json& summary = result.summary;
  return "The share of prompt tokens found in the cache\n\n" + RowsText(CurveRows(summary)) + "\n" +
         Paragraphs("", CurveAnswers(summary)) + "\n" + Paragraphs("- ", {kCurveCaveat}) +
         Paragraphs("- Assumed: ", summary["assumptions"]);
}

std::string HtmlReport(const HitCurveResult& result) {
  const Json& summary = result.summary;
  Page page("Hit rate against cache size", summary["trace"]["files"]);
  page.AddNotes("answer", CurveAnswers(summary));
  page.AddNotes("warning", summary["warnings"]);
  page.AddNotes("caption", Json::array({kCurveCaveat}));
  if (!summary["ideal_hit_tokens"].is_null()) AddCurveCharts(result, page);
  page.AddTable("Hit rates", "", CurveRows(summary));
  page.AddAssumptions(summary["assumptions"]);
  page.AddSettings(result.command, summary["settings"]);
  return page.Html();
}

}  // namespace kvsim
