#include <string>

#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "base/quantity.h"
#include "kvsim/report.h"
#include "report/check_words.h"
#include "study/check/check_json.h"

namespace kvsim {

using namespace internal;

std::string TextReport(const CheckResult& result) {
  std::string text;
  std::string file;
  for (const ScenarioResult& scenario : result.scenarios) {
    if (scenario.file != file) text += (file = scenario.file) + "\n";
    if (scenario.status == ScenarioResult::Verdict::kPassed) {
      text += "  ok     " + scenario.name + "\n";
    } else if (scenario.status == ScenarioResult::Verdict::kError) {
      text += "  ERROR  " + scenario.name + "\n";
    } else {
      const std::string lines = absl::StrFormat("  FAIL   %s (line %d)\n%s", scenario.name,
                                                scenario.line, ScenarioFailures(scenario));
      text +=
          absl::StrReplaceAll(lines.substr(0, lines.size() - 1), {{"\n", "\n         "}}) + "\n";
    }
  }
  for (const std::string& path : result.baselines_written) text += "Wrote " + path + "\n";
  const std::int64_t errors = CountOf(ScenarioResult::Verdict::kError, result.scenarios);
  return absl::StrFormat("%s\n%d passed, %d failed%s\n", text,
                         CountOf(ScenarioResult::Verdict::kPassed, result.scenarios),
                         CountOf(ScenarioResult::Verdict::kFailed, result.scenarios),
                         errors > 0 ? ", " + FormatCount(errors, "error") : "");
}

}  // namespace kvsim
