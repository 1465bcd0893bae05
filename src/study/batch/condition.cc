#include "kvsim/condition.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "absl/strings/ascii.h"
#include "base/fail.h"
#include "base/quantity.h"
#include "study/batch/metric_text.h"

namespace kvsim {
namespace {

using Comparison = Condition::Comparison;

// Longer signs first.
constexpr std::pair<std::string_view, Comparison> kComparisonSigns[] = {
    {"<=", Comparison::kAtMost},  {">=", Comparison::kAtLeast}, {"==", Comparison::kEqual},
    {"!=", Comparison::kUnequal}, {"<", Comparison::kBelow},    {">", Comparison::kAbove},
    {"=", Comparison::kEqual}};

std::string Trimmed(std::string_view text) {
  std::string trimmed(text);
  absl::StripAsciiWhitespace(&trimmed);
  return trimmed;
}

std::optional<double> ParseBound(const std::string& metric, const std::string& text) {
  if (const std::optional<double> number = ParseReal(text)) return number;
  if (text == "true" || text == "false") return text == "true" ? 1 : 0;
  if (IsInBytes(metric)) return ParseSize(text);
  if (IsInMilliseconds(metric)) {
    const std::optional<double> nanos = ParseDuration(text);
    return nanos ? std::optional(*nanos / kMillisecond) : std::nullopt;
  }
  return IsShare(metric) ? ParseShare(text) : std::optional<double>(ParseCount(text));
}

}  // namespace

Condition Condition::Parse(std::string_view text) {
  const std::size_t at = std::min(text.find_first_of("<>=!"), text.size());
  for (const auto& [sign, comparison] : kComparisonSigns) {
    if (!text.substr(at).starts_with(sign)) continue;
    const std::string metric = Trimmed(text.substr(0, at));
    const std::optional<double> bound = ParseBound(metric, Trimmed(text.substr(at + sign.size())));
    if (metric.empty() || !bound) break;
    return {.text = Trimmed(text), .metric = metric, .comparison = comparison, .bound = *bound};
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
