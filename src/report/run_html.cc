#include "absl/strings/str_format.h"
#include "kvsim/report.h"
#include "report/page_timeline.h"
#include "study/batch/command_line.h"
#include "study/batch/metric_text.h"

namespace kvsim {
namespace {

// Each is a name, a value and a detail.
Rows HeadlineFigures(const Json& run) {
  const auto is = [&](std::string_view metric) { return MetricTextAt(run, metric); };
  const bool bounded = !run["ledger"]["usable_bytes"].is_null();
  Rows figures = {
      {"Peak allocated", is("ledger.peak.allocated_bytes"),
       bounded ? "of " + is("ledger.usable_bytes") : "of an unbounded pool"},
      {"Waste", is("ledger.mean.waste_fraction"), "of the bytes held"},
      {"Prefix hit rate", run["prefix"]["hit_rate"].is_null() ? "unknown" : is("prefix.hit_rate"),
       "of prompt tokens"},
      {"Preemptions", is("preemptions.total"), "among " + is("requests.total") + " requests"},
      {"First token, p99", is("latency.ttft_ms.p99"), "median " + is("latency.ttft_ms.p50")},
      {"Per token, p99", is("latency.tpot_ms.p99"), "median " + is("latency.tpot_ms.p50")}};
  if (!run["slo"]["attainment"].is_null()) {
    figures.push_back({"Within the SLO", is("slo.attainment"), run["settings"]["slo"]});
  }
  if (run["offload"]["capacity_bytes"] > 0) {
    figures.push_back({"Loaded from the host", is("offload.loaded_bytes"),
                       absl::StrFormat("took %s, saved %s of prefill", is("offload.load_ms"),
                                       is("offload.prefill_saved_ms"))});
  }
  return figures;
}

Rows MetricRows(const std::string& title, const Json& parts) {
  constexpr std::pair<const char*, const char*> kColumns[] = {
      {"requests", "requests.total"},        {"finished", "requests.finished"},
      {"hit rate", "prefix.hit_rate"},       {"preemptions", "preemptions.total"},
      {"queue p99", "latency.queue_ms.p99"}, {"TTFT p99", "latency.ttft_ms.p99"}};
  Rows rows = {{title}};
  for (const auto& [name, metric] : kColumns) rows[0].emplace_back(name);
  for (const auto& part : parts.items()) {
    rows.push_back({part.key()});
    for (const auto& [name, metric] : kColumns)
      rows.back().push_back(MetricTextAt(part.value(), metric));
  }
  return rows;
}

}  // namespace

std::string HtmlReport(const RunResult& result) {
  const Json& run = result.summary;
  Page page("Where the KV cache's bytes went", run["trace"]["files"]);
  const auto about = [&](const char* part) { return run[part].value("description", ""); };
  page.AddNotes("caption", {absl::StrFormat("Model: %s. Pool: %s. Clock: %s.", about("model"),
                                            about("pool"), about("clock"))});
  page.AddNotes("warning", run["warnings"]);
  page.Add("figures", "", "", {{"figures", HeadlineFigures(run)}});
  AddTimelines(page, Json::array({TimelineData(result, "", kMostPagePoints)}));
  if (run["replicas"].size() > 1) {
    page.AddTable("Replicas",
                  absl::StrFormat("The busiest computes %s times the mean, and %s is duplicated.",
                                  MetricTextAt(run, "fleet.imbalance.computed_tokens"),
                                  MetricTextAt(run, "fleet.duplicated_bytes")),
                  MetricRows("replica", run["replicas"]));
  }
  if (run["by_priority"].size() > 1) {
    page.AddTable("Priorities", "", MetricRows("priority", run["by_priority"]));
  }
  if (!run["assumptions"].empty()) {
    page.Add("notes", "Assumed", "", {{"tone", "caption"}, {"lines", run["assumptions"]}});
  }
  page.AddSettings(ShellCommand("run", result.trace->files, run["settings"]), run["settings"]);
  return page.Html();
}

}  // namespace kvsim
