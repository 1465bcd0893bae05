#include "report/check_words.h"

#include <optional>
#include <vector>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "base/quantity.h"
#include "base/text.h"
#include "base/text_table.h"
#include "study/holders/largest_holders.h"
#include "study/metric/metric_text.h"

namespace kvsim::internal {
namespace {

std::string CheckEventText(const FailureEvent& event) {
  std::string text =
      absl::StrFormat("%s, at %s%s%s.\n", event.what, event.time,
                      event.step ? absl::StrFormat(", step %d", *event.step) : "",
                      event.replica ? absl::StrFormat(" of replica %d", *event.replica) : "");
  for (const FailureEvent::Involved& request : event.requests) {
    absl::StrAppendFormat(&text, "  request %s: sent at %s, %s prompt and %s output tokens\n",
                          request.name, request.arrival, FormatCount(request.prompt_tokens),
                          FormatCount(request.output_tokens));
  }
  if (event.requests_involved > event.requests.size()) {
    absl::StrAppendFormat(&text, "  and %d more\n",
                          event.requests_involved - event.requests.size());
  }
  if (event.holders.request_count > 0) text += Wrap("  holders: ", HoldersText(event.holders));
  if (!event.ledger) return text;
  std::vector<std::string> columns;
  for (std::size_t i = 0; i < kLedgerColumns; ++i) {
    if ((*event.ledger)[i] == kNever || (*event.ledger)[i] == 0) continue;
    columns.push_back(
        absl::StrReplaceAll(ToAbsl(kLedgerColumnNames[i]), {{"_bytes", ""}, {"_", " "}}) + " " +
        FormatBytes((*event.ledger)[i]));
  }
  return text + Wrap("  ledger: ", absl::StrJoin(columns, ", "));
}

}  // namespace

std::string CheckExpectation(const Judgement& check) {
  if (check.is_of_real_engine()) return check.departure;
  return absl::StrFormat(
      "expected %s, got %s%s", check.expected, PreciseText(check.actual),
      check.repeat > 0 ? absl::StrFormat(" in jittered repeat %d", check.repeat) : "");
}

std::string ScenarioFailures(const ScenarioResult& scenario) {
  std::string text;
  std::optional<FailureEvent> told;
  std::string hint;
  std::string command;
  for (const Judgement& check : scenario.checks) {
    if (check.passed) continue;
    text += CheckExpectation(check) + "\n";
    if (check.event && check.event != told) text += CheckEventText(told.emplace(*check.event));
    if (!check.hint.empty()) hint = Wrap("", check.hint);
    if (check.shrunk) {
      absl::StrAppendFormat(&text, "Shrunk to %s. To replay the failure:\n  %s\n",
                            FormatCount(check.shrunk->requests, "request"), check.shrunk->command);
    } else if (command.empty()) {
      command = check.command;
    }
  }
  return text + hint + (command.empty() ? "" : "To replay it:\n  " + command + "\n");
}

}  // namespace kvsim::internal
