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

std::string LedgerBesideChart(const RunResult& run) {
  Rows ledger = LedgerRows(run.metrics.ledger);
  std::vector<std::string> chart = TextChart(run, static_cast<int>(ledger.size()));
  chart.resize(ledger.size());
  TextTable table("lrrl");
  for (std::size_t i = 0; i < ledger.size(); ++i) {
    ledger[i].push_back(" " + chart[i]);
    table.Add(std::move(ledger[i]));
  }
  return table.ToString();
}

std::string WhatWasSimulated(const RunResult& run) {
  Facts facts = RunSetup(run);
  for (std::string label = "Assumed"; const std::string& note : run.metrics.assumptions) {
    facts.push_back({std::exchange(label, ""), note});
  }
  return FactsText(facts);
}

}  // namespace

std::string TextReport(const RunResult& run, Detail detail) {
  const RunSummary& is = run.metrics;
  std::vector<std::string> parts = {Paragraphs("! ", is.alerts) + Paragraphs("", RunAnswer(run)),
                                    LedgerBesideChart(run), FactsText(RunFindings(run)),
                                    RowsText(LatencyRows(is))};
  if (is.observed) parts.insert(parts.begin() + 1, RowsText(ObservedRows(run)));
  const std::vector<Breakdown> tables = Breakdowns(run);
  std::vector<std::string> left_out;
  for (const Breakdown& table : tables) {
    if (detail == Detail::kAll) {
      parts.push_back(RowsText(table.rows));
    } else {
      left_out.push_back(absl::AsciiStrToLower(table.title));
    }
  }
  parts.push_back(WhatWasSimulated(run));
  if (!left_out.empty()) {
    parts.back() += FactsText({{"More", "--details lists " + absl::StrJoin(left_out, ", ")}});
  }
  return absl::StrJoin(parts, "\n");
}

}  // namespace kvsim
