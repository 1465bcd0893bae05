// A requirement on one metric of a run, such as "latency.ttft_ms.p99 <= 2000".
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace kvsim {

struct Condition {
  enum class Comparison : std::uint8_t { kAtMost, kAtLeast, kEqual, kUnequal, kBelow, kAbove };

  // The number may have a unit that suits the metric: 20GiB, 2s, 99%. Throws Error.
  static Condition Parse(std::string_view text);

  bool Accepts(double value) const;

  std::string text;    // as it was written
  std::string metric;  // a path for MetricAt
  Comparison comparison = Comparison::kEqual;
  double bound = 0;
};

}  // namespace kvsim
