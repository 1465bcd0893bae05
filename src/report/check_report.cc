#include <map>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "base/quantity.h"
#include "base/text_table.h"
#include "kvsim/report.h"
#include "study/metric/metric_text.h"

namespace kvsim {

using namespace internal;

namespace {

std::string CheckEventText(const Json& event) {
  std::string text = absl::StrFormat(
      "%s, at %s%s%s.\n", event["what"].get<std::string>(), FormatDuration(event["time_ns"]),
      event["step"].is_null() ? "" : ", step " + event["step"].dump(),
      event["replica"].is_null() ? "" : " of replica " + event["replica"].dump());
  for (const Json& request : event["requests"]) {
    absl::StrAppendFormat(&text, "  request %s: sent at %s, %s prompt and %s output tokens\n",
                          request["id"].dump(), FormatDuration(request["arrival_ns"]),
                          FormatCount(request["prompt_tokens"]),
                          FormatCount(request["output_tokens"]));
  }
  if (const std::size_t involved = event["requests_involved"];
      involved > event["requests"].size()) {
    absl::StrAppendFormat(&text, "  and %d more\n", involved - event["requests"].size());
  }
  std::vector<std::string> columns;
  for (const auto& [name, bytes] : event["ledger"].items()) {
    columns.push_back(absl::StrReplaceAll(name, {{"_bytes", ""}, {"_", " "}}) + " " +
                      FormatBytes(bytes));
  }
  return columns.empty() ? text : text + Wrap("  ledger: ", absl::StrJoin(columns, ", "));
}

std::string CheckExpectation(const Json& check) {
  if (check["kind"] == "vllm") return check["departure"];
  const int repeat = check.value("repeat", 0);
  return absl::StrFormat("expected %s, got %s%s", check["expected"].get<std::string>(),
                         PreciseText(check["actual"]),
                         repeat > 0 ? absl::StrFormat(" in jittered repeat %d", repeat) : "");
}

// Several failures often have one event behind them, which is then told once.
std::string ScenarioFailures(const Json& scenario) {
  std::string text;
  Json told;
  std::string command;
  for (const Json& check : scenario["checks"]) {
    if (check["passed"]) continue;
    text += CheckExpectation(check) + "\n";
    if (check["kind"] == "vllm") continue;
    if (!check["event"].is_null() && check["event"] != told)
      text += CheckEventText(told = check["event"]);
    if (check.contains("shrunk")) {
      absl::StrAppendFormat(&text, "Shrunk to %s. To replay the failure:\n  %s\n",
                            FormatCount(check["shrunk"]["requests"], "request"),
                            check["shrunk"]["command"].get<std::string>());
    } else if (command.empty()) {
      command = check["command"];
    }
  }
  return command.empty() ? text : text + "To replay it:\n  " + command + "\n";
}

// XML has no way to write control characters, or bytes that are not UTF-8.
std::string XmlText(const std::string& text) {
  const std::string valid =
      Json::parse(Json(Printable(text)).dump(-1, ' ', false, Json::error_handler_t::replace));
  return absl::StrReplaceAll(valid, {{"&", "&amp;"},
                                     {"<", "&lt;"},
                                     {">", "&gt;"},
                                     {"\"", "&quot;"},
                                     {"\uFFFE", "?"},
                                     {"\uFFFF", "?"}});
}

std::string JunitCase(const Json& scenario) {
  std::string body;
  if (scenario["status"] == "error") {
    body = absl::StrFormat(R"(<error message="%s"/>)", XmlText(scenario["error"]));
  }
  for (const Json& check : scenario["checks"]) {
    if (check["passed"] || !body.empty()) continue;
    body = absl::StrFormat(R"(<failure message="%s">%s</failure>)",
                           XmlText(CheckExpectation(check)), XmlText(ScenarioFailures(scenario)));
  }
  const std::string file = XmlText(scenario["file"]);
  return absl::StrFormat(
      "    <testcase name=\"%s\" classname=\"%s\" file=\"%s\" line=\"%s\">%s</testcase>\n",
      XmlText(scenario["name"]), file, file, scenario["line"].dump(), body);
}

}  // namespace

std::string TextReport(const CheckResult& result) {
  const Json& summary = result.summary;
  std::string text;
  std::string file;
  for (const Json& scenario : summary["scenarios"]) {
    if (scenario["file"] != file) text += (file = scenario["file"]) + "\n";
    const std::string name = scenario["name"];
    if (scenario["status"] == "passed") {
      text += "  ok     " + name + "\n";
    } else if (scenario["status"] == "error") {
      text += "  ERROR  " + name + "\n";
    } else {
      const std::string lines = absl::StrFormat(
          "  FAIL   %s (line %s)\n%s", name, scenario["line"].dump(), ScenarioFailures(scenario));
      text +=
          absl::StrReplaceAll(lines.substr(0, lines.size() - 1), {{"\n", "\n         "}}) + "\n";
    }
  }
  for (const std::string path : summary["baselines_written"]) text += "Wrote " + path + "\n";
  const Json& counts = summary["counts"];
  return absl::StrFormat("%s\n%s passed, %s failed%s\n", text, counts["passed"].dump(),
                         counts["failed"].dump(),
                         counts["error"] > 0 ? ", " + FormatCount(counts["error"], "error") : "");
}

std::string JunitReport(const CheckResult& result) {
  const auto totals = [](const std::vector<const Json*>& scenarios) {
    std::map<std::string, int> counts;
    for (const Json* scenario : scenarios) ++counts[(*scenario)["status"]];
    return absl::StrFormat(R"(tests="%d" failures="%d" errors="%d")", scenarios.size(),
                           counts["failed"], counts["error"]);
  };
  std::vector<const Json*> all;
  std::map<std::string, std::vector<const Json*>> by_file;
  for (const Json& scenario : result.summary["scenarios"]) {
    all.push_back(&scenario);
    by_file[scenario["file"]].push_back(&scenario);
  }
  std::string xml = absl::StrFormat(
      "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites name=\"kvsim check\" %s>\n",
      totals(all));
  for (const auto& [file, scenarios] : by_file) {
    absl::StrAppendFormat(&xml, "  <testsuite name=\"%s\" %s>\n", XmlText(file), totals(scenarios));
    for (const Json* scenario : scenarios) xml += JunitCase(*scenario);
    xml += "  </testsuite>\n";
  }
  return xml + "</testsuites>\n";
}

}  // namespace kvsim
