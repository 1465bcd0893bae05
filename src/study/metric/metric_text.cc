#include "study/metric/metric_text.h"

#include <cmath>
#include <nlohmann/json.hpp>

#include "absl/strings/str_format.h"
#include "base/quantity.h"
#include "base/text.h"
#include "kvsim/metric.h"

namespace kvsim::internal {

std::optional<double> AsNumber(const Json& value) {
  if (value.is_null()) return std::nullopt;
  return value.is_boolean() ? (value.get<bool>() ? 1 : 0) : value.get<double>();
}

std::optional<double> NumberAt(const Json& summary, std::string_view metric) {
  return AsNumber(MetricAt(summary, metric));
}

std::string WhyNull(std::string_view metric) {
  const char* why = "this trace and these settings give it no value";
  if (metric.ends_with("attainment") || metric.ends_with("goodput_per_s"))
    why = "set slo, as in ttft=2s,tpot=50ms";
  if (metric.starts_with("fairness.") || metric.starts_with("by_tenant."))
    why = "it needs a trace with tenants";
  if (metric.ends_with("hit_rate") || Contains(metric, "prefix.miss"))
    why = "the trace does not tell which prompts share tokens";
  return absl::StrFormat("%s is null, so it cannot be judged: %s", metric, why);
}

bool IsInBytes(std::string_view metric) { return Contains(metric, "bytes"); }

bool IsInMilliseconds(std::string_view metric) { return Contains(metric, "_ms"); }

bool IsShare(std::string_view metric) {
  return metric.ends_with("fraction") || Contains(metric, "kv_cache_usage") ||
         metric.ends_with("rate") || Contains(metric, "miss_rates.") ||
         metric.ends_with("attainment");
}

std::string MetricText(std::string_view metric, std::optional<double> value) {
  if (!value) return "-";
  if (IsInBytes(metric)) return FormatBytes(*value);
  if (IsInMilliseconds(metric)) return FormatDuration(*value * kMillisecond);
  if (IsShare(metric)) {
    return *value > 0 && *value < 0.01 ? absl::StrFormat("%.2f%%", *value * 100)
                                       : FormatPercent(*value);
  }
  return std::abs(*value) < 100 ? absl::StrFormat("%.3g", *value)
                                : FormatCount(std::llround(*value));
}

std::string MetricTextAt(const Json& summary, std::string_view metric) {
  return MetricText(metric, NumberAt(summary, metric));
}

std::string PreciseText(double value) {
  return std::abs(value) < 1e7 ? absl::StrFormat("%.7g", value) : absl::StrFormat("%.0f", value);
}

Json NumberJson(double value) {
  const bool whole = value == std::floor(value) && std::abs(value) < 0x1p62;
  return whole ? Json(std::llround(value)) : Json(value);
}

Json NumberJson(std::optional<double> value) { return value ? NumberJson(*value) : Json(); }

std::string NumberText(double value) { return NumberJson(value).dump(); }

}  // namespace kvsim::internal
