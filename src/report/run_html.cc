#include "absl/strings/str_format.h"
#include "kvsim/report.h"
#include "report/page_timeline.h"
#include "study/batch/command_line.h"
#include "study/metric/metric_text.h"

namespace kvsim {

using namespace internal;

namespace {

// Each is a name, a value and a detail.
Rows HeadlineFigures(const Json& run) {
  const auto is = [&](std::string_view metric) { return MetricTextAt(run, metric); };
  const bool bounded = !run["ledger"]["usable_bytes"].is_null();
  Rows figures = {
      {"Peak allocated", is("ledger.peak.allocated_bytes"),
       bounded ? "of " + is("ledger.usable_bytes") : "of an unbounded pool"},
      {"Waste", is("ledger.mean.waste_fraction"), "of what requests hold"},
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

}  // namespace

std::string HtmlReport(const RunResult& result) {
  const Json& run = result.summary;
  Page page("Where the KV cache's bytes went", run["trace"]["files"]);
  page.AddNotes("caption", DeploymentLines({&run}));
  page.AddNotes("warning", run["warnings"]);
  page.Add("figures", "", "", {{"figures", HeadlineFigures(run)}});
  AddTimelines(page, Json::array({TimelineData(result, "", kMostPagePoints)}));
  if (run["replicas"].size() > 1) {
    page.AddTable(
        "Replicas",
        absl::StrFormat("Behind the %s router, the busiest computes %s times the mean. At the last "
                        "arrival, %s were copies of blocks that another replica had too.",
                        result.config.router, MetricTextAt(run, "fleet.imbalance.computed_tokens"),
                        MetricTextAt(run, "fleet.duplicated_bytes")),
        BreakdownRows("replica", run["replicas"]));
  }
  if (run["by_priority"].size() > 1) {
    page.AddTable("Priorities", "", BreakdownRows("priority", run["by_priority"]));
  }
  page.AddAssumptions(run["assumptions"]);
  page.AddSettings(ShellCommand("run", result.trace->files, run["settings"]), run["settings"]);
  return page.Html();
}

}  // namespace kvsim
