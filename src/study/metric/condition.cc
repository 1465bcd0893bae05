#include "kvsim/condition.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "base/fail.h"
#include "base/quantity.h"
#include "base/text.h"
#include "study/metric/metric_text.h"

namespace kvsim {

using namespace internal;

namespace {

using Comparison = Condition::Comparison;

// Longer signs first.
constexpr std::pair<std::string_view, Comparison> kComparisonSigns[] = {
    {"<=", Comparison::kAtMost},  {">=", Comparison::kAtLeast}, {"==", Comparison::kEqual},
    {"!=", Comparison::kUnequal}, {"<", Comparison::kBelow},    {">", Comparison::kAbove},
    {"=", Comparison::kEqual}};

std::optional<double> ParseBound(std::string_view metric, std::string_view text) {
  if (const std::optional<double> number = ParseReal(text)) return number;
  if (text == "true" || text == "false") return text == "true" ? 1 : 0;
  if (IsInBytes(metric)) return ParseSize(text);
  if (IsInMilliseconds(metric)) {
    const std::optional<double> nanos = ParseDuration(text);
    return nanos ? std::optional(*nanos / kMillisecond) : std::nullopt;
  }
  return IsShare(metric) ? ParseShare(text) : std::optional<double>(ParseCount(text));
}

double CheckedBound(const std::string& metric, Comparison comparison, const std::string& text) {
  const std::optional<double> bound = ParseBound(metric, text);
  if (!bound) {
    Fail(
        "\"%.200s\" is not a value of %.200s; write one number, with a unit only if the metric is "
        "in "
        "bytes or ms, as in \"latency.ttft_ms.p99 <= 2s\"",
        text, metric);
  }
  const bool is_ceiling = comparison == Comparison::kAtMost || comparison == Comparison::kBelow;
  if (IsShare(metric) && is_ceiling && *bound > 1) {
    Fail("%.200s is a share from 0 to 1, so it is always below %s; for a percentage write %g%%",
         metric, text, *bound);
  }
  return *bound;
}

}  // namespace

Condition Condition::Parse(std::string_view text) {
  const std::size_t at = std::min(text.find_first_of("<>=!"), text.size());
  for (const auto& [sign, comparison] : kComparisonSigns) {
    if (!text.substr(at).starts_with(sign)) continue;
    const std::string metric(Trimmed(text.substr(0, at)));
    const std::string number(Trimmed(text.substr(at + sign.size())));
    if (metric.empty() || number.empty()) break;
    return {.text = std::string(Trimmed(text)),
            .metric = metric,
            .comparison = comparison,
            .bound = CheckedBound(metric, comparison, number)};
  }
  Fail(
      "\"%.200s\" is not a condition; write a metric, a comparison and a number, as in "
      "\"latency.ttft_ms.p99 <= 2000\"",
      text);
}

bool Condition::Accepts(double value) const {
  switch (comparison) {
    case Comparison::kAtMost:
      return value <= bound;
    case Comparison::kAtLeast:
      return value >= bound;
    case Comparison::kBelow:
      return value < bound;
    case Comparison::kAbove:
      return value > bound;
    case Comparison::kUnequal:
      return value != bound;
    case Comparison::kEqual:
      break;
  }
  return value == bound;
}

}  // namespace kvsim
