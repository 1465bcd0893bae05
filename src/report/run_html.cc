#include "absl/strings/str_format.h"
#include "base/quantity.h"
#include "kvsim/report.h"
#include "report/ledger_rows.h"
#include "report/page_timeline.h"
#include "report/run_tables.h"
#include "report/run_words.h"
#include "settings/rows.h"
#include "study/batch/command_line.h"
#include "study/run/time_text.h"

namespace kvsim {

using namespace internal;

namespace {

// Each is a name, a value and a detail.
Rows HeadlineFigures(const RunResult& run) {
  const RunSummary& is = run.metrics;
  const auto latency = [](const char* name, const LatencySummary& ms) {
    return Row{name, MillisecondsText(ms.p99), "median " + MillisecondsText(ms.p50)};
  };
  Rows figures = {
      {"Peak allocated", FormatBytes(is.ledger.peak[kAllocated]),
       is.ledger.usable_bytes ? "of " + FormatBytes(*is.ledger.usable_bytes)
                              : "of an unbounded pool"},
      {"Waste", ShareText(is.ledger.physical_waste_fraction), "of the allocated bytes"},
      {"Prefix hit rate", is.prefix.hit_rate ? ShareText(is.prefix.hit_rate) : "unknown",
       "of prompt tokens"},
      {"Preemptions", FormatCount(is.preemptions.total),
       "among " + FormatCount(is.requests.total, "request")},
      latency("First token, p99", is.latency.ttft_ms),
      latency("Per token, p99", is.latency.tpot_ms)};
  if (is.slo.attainment) {
    figures.push_back(
        {"Within the SLO", ShareText(is.slo.attainment), is.settings.Get(kSetting.slo)});
  }
  if (!is.replicas.empty()) {
    figures.push_back(
        {"Busiest replica", std::to_string(BusiestReplica(run)),
         absl::StrFormat("%.2f x the mean work", is.fleet.imbalance.computed_tokens)});
  }
  return figures;
}

}  // namespace

std::string HtmlReport(const RunResult& result) {
  const RunSummary& is = result.metrics;
  Page page("Where the KV cache's bytes went", is.trace.files);
  page.NameDeployment(is);
  page.AddNotes("answer lead", RunAnswer(result));
  page.AddNotes("warning", is.warnings);
  page.Add("figures", "", "", {{"figures", HeadlineFigures(result)}});
  if (is.observed) {
    page.AddTable("Against the real engine", "Their charts over time follow the run's own.",
                  ObservedRows(result));
  }
  AddTimelines(page, Json::array({TimelineData(result, "", kMostPagePoints)}));
  page.AddTable("The ledger",
                absl::StrFormat("Each byte is counted once. The peak is at %s.",
                                TimeText(*result.trace, is.ledger.peak_time_ns)),
                LedgerRows(is.ledger));
  page.AddTable("Latency", "As a client sees it.", LatencyRows(is));
  page.AddFacts("What else happened", RunFindings(result));
  for (const Breakdown& table : Breakdowns(result)) {
    page.AddTable(table.title, table.caption, table.rows);
  }
  page.AddFacts("What was simulated", RunSetup(result));
  page.AddAssumptions(is.assumptions);
  page.AddSettings(ShellCommand("run", result.trace->files, GivenFlags(is.settings)),
                   result.summary["settings"]);
  return page.Html();
}

}  // namespace kvsim
