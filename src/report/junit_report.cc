#include <algorithm>
#include <map>
#include <nlohmann/json.hpp>
#include <span>
#include <vector>

#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "base/text_table.h"
#include "kvsim/report.h"
#include "report/check_words.h"
#include "study/check/check_json.h"

namespace kvsim {

using namespace internal;

namespace {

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

std::string JunitCase(const ScenarioResult& scenario) {
  std::string body;
  const auto failed = std::ranges::find(scenario.checks, false, &Judgement::passed);
  if (scenario.status == ScenarioResult::Verdict::kError) {
    body = absl::StrFormat(R"(<error message="%s"/>)", XmlText(scenario.error));
  } else if (failed != scenario.checks.end()) {
    body = absl::StrFormat(R"(<failure message="%s">%s</failure>)",
                           XmlText(CheckExpectation(*failed)), XmlText(ScenarioFailures(scenario)));
  }
  const std::string file = XmlText(scenario.file);
  return absl::StrFormat(
      "    <testcase name=\"%s\" classname=\"%s\" file=\"%s\" line=\"%d\">%s</testcase>\n",
      XmlText(scenario.name), file, file, scenario.line, body);
}

std::string JunitTotals(std::span<const ScenarioResult> scenarios) {
  return absl::StrFormat(R"(tests="%d" failures="%d" errors="%d")", scenarios.size(),
                         CountOf(ScenarioResult::Verdict::kFailed, scenarios),
                         CountOf(ScenarioResult::Verdict::kError, scenarios));
}

}  // namespace

std::string JunitReport(const CheckResult& result) {
  std::map<std::string, std::vector<ScenarioResult>> by_file;
  for (const ScenarioResult& one : result.scenarios) by_file[one.file].push_back(one);
  std::string xml = absl::StrFormat(
      "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites name=\"kvsim check\" %s>\n",
      JunitTotals(result.scenarios));
  for (const auto& [file, scenarios] : by_file) {
    absl::StrAppendFormat(&xml, "  <testsuite name=\"%s\" %s>\n", XmlText(file),
                          JunitTotals(scenarios));
    for (const ScenarioResult& scenario : scenarios) xml += JunitCase(scenario);
    xml += "  </testsuite>\n";
  }
  return xml + "</testsuites>\n";
}

}  // namespace kvsim
