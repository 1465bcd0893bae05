#include <algorithm>
#include <cmath>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "base/quantity.h"
#include "kvsim/report.h"
#include "report/page_timeline.h"
#include "study/metric/metric_text.h"

namespace kvsim {

using namespace internal;

namespace {

// "8,193 blocks (16.0 GiB)", "16.0 GiB (8,193 blocks)", "3 replicas", "1.25x the trace's rate"
std::string FitValueText(const Json& fit, const Json& value) {
  if (value.is_null()) return "none";
  if (fit["find"] == "replicas") return FormatCount(value, "replica");
  if (fit["find"] == "rate-scale") return value.dump() + "x the rate";
  const Bytes block = fit["block_bytes"];
  const Blocks blocks =
      value.get<std::int64_t>() / (fit["find"] == "kv-cache-memory-bytes" ? block : 1);
  return absl::StrFormat("%s (%s)", FormatBytes(blocks * block), FormatCount(blocks, "block"));
}

const Json& ProbeAt(const Json& fit, const Json& value) {
  return *std::find_if(fit["probes"].begin(), fit["probes"].end(),
                       [&](const Json& probe) { return probe["value"] == value; });
}

std::vector<std::string> FitAnswer(const Json& fit) {
  const std::string find = fit["find"];
  const std::string conditions =
      absl::StrJoin(fit["require"].get<std::vector<std::string>>(), " and ") +
      (fit["repeats"] > 0 ? ", also in " + FormatCount(fit["repeats"], "jittered repeat") : "");
  const Json& probes = fit["probes"];
  const bool is_load = find == "rate-scale";
  if (fit["value"].is_null()) {
    const Json& safest = is_load ? probes.front() : probes.back();
    return {absl::StrFormat("No --%s meets %s.", find, conditions),
            absl::StrFormat("Even at %s: %s.", FitValueText(fit, safest["value"]),
                            safest["failure"].get<std::string>())};
  }
  const Json& worse = fit["next_worse"];
  return {absl::StrFormat("%s is the %s found that meets %s.", FitValueText(fit, fit["value"]),
                          is_load ? "most" : "least", conditions),
          worse.is_null() ? "That is the end of the range that fit searches."
                          : absl::StrFormat("At %s: %s.", FitValueText(fit, worse),
                                            ProbeAt(fit, worse)["failure"].get<std::string>()),
          absl::StrFormat("To use the answer: --%s %s", find, fit["value"].dump())};
}

std::vector<std::string> FitCautions(const Json& fit) {
  std::vector<std::string> cautions;
  if (const Json& failures = fit["safe_side_failures"]; !failures.empty()) {
    cautions.push_back(absl::StrFormat(
        "Results are not monotonic: %s tried on the safe side failed, as far out as %s.",
        FormatCount(std::ssize(failures), "value"), FitValueText(fit, failures.back())));
    if (!fit["safe_value"].is_null()) {
      cautions.back() +=
          " All that were tried from " + FitValueText(fit, fit["safe_value"]) + " on pass.";
    }
  }
  if (const Json& clock = fit["clock"]; clock.is_null()) {
    if (fit["value"].is_null()) return cautions;
    cautions.emplace_back(
        "The step time is taken as exact; --clock-error 15% shows how far the answer depends on "
        "it.");
  } else if (!clock["faster"].is_null() || !clock["slower"].is_null()) {
    const double percent = 100 * clock["error"].get<double>();
    cautions.push_back(absl::StrFormat(
        "The clock is a model (see kvsim calibrate). With steps %g%% faster the answer is %s, and "
        "with steps %g%% slower %s.",
        percent, FitValueText(fit, clock["faster"]), percent, FitValueText(fit, clock["slower"])));
  }
  return cautions;
}

std::vector<std::string> FitAssumptions(const Json& fit) {
  return fit["run"].is_null() ? std::vector<std::string>()
                              : fit["run"]["assumptions"].get<std::vector<std::string>>();
}

std::string ProbeNote(const Json& fit, const Json& probe) {
  if (probe["passed"]) return probe["value"] == fit["value"] ? "passes: the answer" : "passes";
  const std::string failure = probe["failure"];
  const bool shown =
      fit["repeats"] == 0 && probe["metrics"].contains(failure.substr(0, failure.find(' ')));
  return shown ? "fails" : absl::StrFormat("fails: %s", failure);
}

Rows ProbeRows(const Json& fit) {
  Rows rows = {{fit["find"]}};
  for (const auto& metric : fit["probes"][0]["metrics"].items()) rows[0].push_back(metric.key());
  rows[0].emplace_back("notes");
  for (const Json& probe : fit["probes"]) {
    rows.push_back({FitValueText(fit, probe["value"])});
    for (const auto& [metric, value] : probe["metrics"].items()) {
      rows.back().push_back(MetricText(metric, AsNumber(value)));
    }
    rows.back().push_back(ProbeNote(fit, probe));
  }
  return rows;
}

// One condition's metric at the values tried, but for those far from the answer.
void AddProbeChart(const Json& fit, const Condition& condition, Page& page) {
  constexpr double kFar = 16;
  const bool is_pool = !fit["block_bytes"].is_null();
  const bool in_blocks = fit["find"] == "num-gpu-blocks-override";
  const double bytes = in_blocks ? fit["block_bytes"].get<double>() : 1;
  const double centre =
      fit["value"].is_null() ? fit["probes"][fit["probes"].size() / 2]["value"] : fit["value"];
  const ByteUnit x_unit = is_pool ? UnitFor(centre * bytes) : ByteUnit{.name = "x"};
  const ByteUnit y_unit = IsInBytes(condition.metric) ? ByteUnit{"GiB", kGiB}
                          : IsShare(condition.metric)
                              ? ByteUnit{"%", 0.01}
                              : ByteUnit{IsInMilliseconds(condition.metric) ? "ms" : ""};

  Json all = {NewSeries("The answer", "spot", "ink"), NewSeries("Passes", "dots", "blue"),
              NewSeries("Fails", "rings", "red"), NewSeries("The limit", "dashed", "faint")};
  for (const Json& probe : fit["probes"]) {
    const double value = probe["value"];
    const std::optional<double> metric = AsNumber(probe["metrics"][condition.metric]);
    if (!metric || value > centre * kFar || value < centre / kFar) continue;
    const double x = value * bytes / x_unit.bytes;
    all[probe["value"] == fit["value"] ? 0
        : probe["passed"]              ? 1
                                       : 2]["points"]
        .push_back({x, *metric / y_unit.bytes});
    all[3]["points"].push_back({x, condition.bound / y_unit.bytes});
  }
  if (all[3]["points"].empty()) return;
  page.Add("lines", condition.text,
           "Each point is one replay. The dashed line is the limit that the condition sets.",
           {{"series", all},
            {"x_label", is_pool ? absl::StrFormat("pool per GPU (%s)", x_unit.name)
                                : fit["find"].get<std::string>()},
            {"x_unit", x_unit.name},
            {"y_label", y_unit.name.empty() ? condition.metric : y_unit.name},
            {"y_unit", y_unit.name},
            {"height", 280}});
}

}  // namespace

std::string TextReport(const FitResult& result) {
  const Json& fit = result.summary;
  const std::vector<std::string> cautions = FitCautions(fit);
  return DeploymentText({&fit["run"]}) + RowsText(ProbeRows(fit)) + "\n" +
         Paragraphs("", FitAnswer(fit)) + (cautions.empty() ? "" : "\n") +
         Paragraphs("- ", cautions) + Paragraphs("- Assumed: ", FitAssumptions(fit));
}

std::string HtmlReport(const FitResult& result, const BatchOptions& options) {
  const Json& fit = result.summary;
  Page page("Fitting --" + fit["find"].get<std::string>(), fit["trace"]["files"]);
  page.AddNotes("caption", DeploymentLines({&fit["run"]}));
  page.AddNotes("answer lead", FitAnswer(fit));
  page.AddNotes("warning", FitCautions(fit));
  page.AddNotes("warning", fit["warnings"]);
  for (const std::string text : fit["require"]) AddProbeChart(fit, Condition::Parse(text), page);
  if (result.answer) {
    AddTimelines(page,
                 Json::array({TimelineData(*result.answer, options.replay,
                                           FitValueText(fit, fit["value"]), kMostPagePoints)}));
  }
  page.AddTable("Every value tried", "", ProbeRows(fit));
  page.AddAssumptions(FitAssumptions(fit));
  page.AddSettings(result.command, fit["settings"]);
  return page.Html();
}

}  // namespace kvsim
