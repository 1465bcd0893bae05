#include <string>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "base/text_table.h"
#include "kvsim/report.h"
#include "report/ledger_rows.h"
#include "report/rows.h"
#include "report/run_tables.h"
#include "report/run_words.h"
#include "report/text_chart.h"

namespace kvsim {

using namespace internal;

namespace {

std::string LedgerBesideChart(const RunResult& run, Detail detail) {
  Rows ledger = LedgerRows(run.metrics.ledger, detail);
  std::vector<std::string> chart = TextChart(run, static_cast<int>(ledger.size()));
  chart.resize(ledger.size());
  TextTable table("lrrl");
  for (std::size_t i = 0; i < ledger.size(); ++i) {
    ledger[i].push_back(" " + chart[i]);
    table.Add(std::move(ledger[i]));
  }
  return table.ToString();
}

// Where to go from one screen.
std::string MoreText(const RunResult& run) {
  const RunSummary& is = run.metrics;
  std::string text = "--details adds the setup, latency";
  for (const Breakdown& table : Breakdowns(run)) text += ", " + absl::AsciiStrToLower(table.title);
  if (is.preemptions.total == 0) return text;
  if (!is.holders) text += "; --holders shows who held the memory";
  return text + "; kvsim fit finds the pool that is enough";
}

std::string FactsOfOneScreen(const RunResult& run) {
  const RunSummary& is = run.metrics;
  Facts findings = RunFindings(run);
  std::erase_if(findings, [](const Fact& fact) { return fact.is_detail; });
  findings.push_back(LatencyInBrief(is));
  Facts setup = SetupInBrief(run);
  if (!is.assumptions.empty()) setup.push_back({"Assumed", absl::StrJoin(is.assumptions, " • ")});
  setup.push_back({"More", MoreText(run)});
  return FactsText(findings) + "\n" + FactsText(setup);
}

std::string AllDetails(const RunResult& run) {
  std::vector<std::string> parts = {FactsText(RunFindings(run)),
                                    RowsText(LatencyRows(run.metrics))};
  for (const Breakdown& table : Breakdowns(run)) parts.push_back(RowsText(table.rows));
  Facts setup = RunSetup(run);
  for (std::string label = "Assumed"; const std::string& note : run.metrics.assumptions) {
    setup.push_back({std::exchange(label, ""), note});
  }
  parts.push_back(FactsText(setup));
  return absl::StrJoin(parts, "\n");
}

}  // namespace

std::string TextReport(const RunResult& run, Detail detail) {
  const RunSummary& is = run.metrics;
  std::vector<std::string> parts = {Paragraphs("! ", is.alerts) + Paragraphs("", RunAnswer(run))};
  if (is.observed) parts.push_back(RowsText(ObservedRows(run)));
  parts.push_back(LedgerBesideChart(run, detail));
  parts.push_back(detail == Detail::kAll ? AllDetails(run) : FactsOfOneScreen(run));
  return absl::StrJoin(parts, "\n");
}

}  // namespace kvsim
