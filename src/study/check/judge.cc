#include "study/check/judge.h"

#include "absl/strings/str_format.h"
#include "base/fail.h"
#include "study/batch/runs.h"
#include "study/check/baseline.h"
#include "study/metric/metric_text.h"

namespace kvsim::internal {
namespace {

Spread KnownSpread(std::span<const JobResult> runs, const std::string& metric) {
  for (const JobResult& run : runs) {
    if (run.summary.is_null()) Fail("%s", run.error);
  }
  const std::optional<Spread> spread = SpreadOf(runs, metric);
  if (!spread) Fail("%s", WhyNull(metric));
  return *spread;
}

std::string DriftText(const std::string& metric, const Tolerance& tolerance, double stored) {
  const double slack = tolerance.Slack(stored);
  return absl::StrFormat("%s%s%s (baseline %s, %s)",
                         tolerance.limits_fall ? PreciseText(stored - slack) + " <= " : "", metric,
                         tolerance.limits_rise ? " <= " + PreciseText(stored + slack) : "",
                         PreciseText(stored), tolerance.text);
}

}  // namespace

std::string About(const Scenario& scenario, const std::string& message) {
  return absl::StrFormat("%s:%d: \"%s\": %s", scenario.file, scenario.line, scenario.name, message);
}

Json JudgeCondition(const Condition& condition, std::span<const JobResult> runs) {
  Json check = {{"kind", "require"}, {"metric", condition.metric}, {"expected", condition.text}};
  for (std::size_t repeat = 0; repeat < runs.size(); ++repeat) {
    const double value = KnownSpread(runs.subspan(repeat, 1), condition.metric).mean;
    const bool passed = condition.Accepts(value);
    if (repeat == 0 || !passed) check.update({{"actual", NumberJson(value)}, {"passed", passed}});
    if (passed) continue;
    check["repeat"] = repeat;
    break;
  }
  return check;
}

Json JudgeDrift(const Scenario& scenario, const std::map<std::string, double>& stored,
                std::span<const JobResult> runs) {
  Json checks = Json::array();
  for (const auto& [metric, tolerance] : scenario.baseline) {
    const double mean = KnownSpread(runs, metric).mean;
    const auto found = stored.find(metric);
    if (found == stored.end()) {
      Fail("%s has no baseline for %s; store one with --update-baseline",
           BaselinePath(scenario.file), metric);
    }
    checks.push_back({{"kind", "baseline"},
                      {"metric", metric},
                      {"expected", DriftText(metric, tolerance, found->second)},
                      {"baseline", NumberJson(found->second)},
                      {"actual", NumberJson(mean)},
                      {"passed", tolerance.Accepts(found->second, mean)}});
  }
  return checks;
}

std::map<std::string, double> MeasureBaseline(const Scenario& scenario,
                                              std::span<const JobResult> runs, Json& warnings) {
  std::map<std::string, double> values;
  for (const auto& [metric, tolerance] : scenario.baseline) {
    values[metric] = KnownSpread(runs.first(1 + scenario.repeats), metric).mean;
    const Spread spread = KnownSpread(runs, metric);
    if (tolerance.Slack(values[metric]) >= spread.max - spread.min) continue;
    warnings.push_back(About(
        scenario,
        absl::StrFormat("the tolerance %s on %s is tighter than the spread of jittered repeats, %s "
                        "to %s, so it could fail by chance; widen it",
                        tolerance.text, metric, PreciseText(spread.min), PreciseText(spread.max))));
  }
  return values;
}

}  // namespace kvsim::internal
