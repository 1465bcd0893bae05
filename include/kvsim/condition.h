// A requirement on one metric of a run, such as "latency.ttft_ms.p99 <= 2000".
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "kvsim/json.h"

namespace kvsim {

struct Condition {
  enum class Comparison : std::uint8_t { kAtMost, kAtLeast, kEqual, kUnequal, kBelow, kAbove };

  // The number may be a percentage, or a size such as 20GiB if the metric is in bytes.
  // Throws Error.
  static Condition Parse(std::string_view text);

  // The metric's value in a run's summary, or nothing if it is null there. Throws Error, suggesting
  // the nearest, if there is no such metric.
  std::optional<double> ValueIn(const Json& summary) const;

  bool Accepts(double value) const;

  std::string text;    // as it was written
  std::string metric;  // a path into the summary
  Comparison comparison = Comparison::kEqual;
  double bound = 0;
};

}  // namespace kvsim
