#include "absl/strings/str_format.h"
#include "base/quantity.h"
#include "kvsim/condition.h"
#include "kvsim/test_cases.h"
#include "study/metric/metric_text.h"

namespace kvsim::testing {

using namespace internal;

std::optional<double> ValueOf(const Json& summary, std::string_view metric) {
  return NumberAt(summary, metric);
}

std::string Describe(const Json& summary) {
  const auto shown = [&](std::string_view metric) { return MetricTextAt(summary, metric); };
  std::string text = absl::StrFormat(
      "  %s of %s requests finished in %s steps; at most %s ran at once, holding %s of %s\n",
      shown("requests.finished"), shown("requests.total"), shown("steps"),
      shown("concurrency.peak"), shown("ledger.peak.allocated_bytes"),
      shown("ledger.usable_bytes"));
  if (const Json& first = summary["preemptions"]["first"]; !first.is_null()) {
    absl::StrAppendFormat(
        &text, "  first preemption: request %s, to make room for request %s, at step %s (%s)\n",
        first["victim"].dump(), first["needed_by"].dump(), first["step"].dump(),
        FormatDuration(first["time_ns"]));
  }
  for (const Json& alert : summary["alerts"]) text += "  " + alert.get<std::string>() + "\n";
  return text;
}

std::optional<std::string> FindMiss(const Json& summary, std::string_view condition) {
  const Condition parsed = Condition::Parse(condition);
  const std::optional<double> value = NumberAt(summary, parsed.metric);
  if (value && parsed.Accepts(*value)) return std::nullopt;
  return absl::StrFormat("expected %s, got %s\n%s", parsed.text,
                         value ? PreciseText(*value) : "null", Describe(summary));
}

}  // namespace kvsim::testing
