#include "study/check/judge.h"

#include "absl/strings/str_format.h"
#include "base/fail.h"
#include "study/batch/runs.h"
#include "study/check/baseline.h"
#include "study/metric/metric_text.h"

namespace kvsim::internal {
namespace {

Spread KnownSpread(std::span<const Attempt> runs, const std::string& metric) {
  for (const Attempt& attempt : runs) {
    if (!attempt.run) Fail("%s", attempt.error);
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

Judgement JudgeCondition(const Condition& condition, std::span<const Attempt> runs) {
  Judgement check{.metric = condition.metric, .expected = condition.text};
  for (int repeat = 0; check.passed && repeat < std::ssize(runs); ++repeat) {
    const double value = KnownSpread(runs.subspan(repeat, 1), condition.metric).mean;
    check.passed = condition.Accepts(value);
    if (repeat > 0 && check.passed) continue;
    check.actual = value;
    check.repeat = repeat;
  }
  return check;
}

std::vector<Judgement> JudgeDrift(const Scenario& scenario,
                                  const std::map<std::string, double>& stored,
                                  std::span<const Attempt> runs) {
  std::vector<Judgement> checks;
  for (const auto& [metric, tolerance] : scenario.baseline) {
    const double mean = KnownSpread(runs, metric).mean;
    const auto found = stored.find(metric);
    if (found == stored.end()) {
      Fail("%s has no baseline for %s; store one with --update-baseline",
           BaselinePath(scenario.file), metric);
    }
    checks.push_back({.kind = Judgement::Kind::kBaseline,
                      .passed = tolerance.Accepts(found->second, mean),
                      .metric = metric,
                      .expected = DriftText(metric, tolerance, found->second),
                      .baseline = found->second,
                      .actual = mean});
  }
  return checks;
}

std::map<std::string, double> MeasureBaseline(const Scenario& scenario,
                                              std::span<const Attempt> runs,
                                              std::vector<std::string>& warnings) {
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
