#pragma once

#include <array>
#include <optional>
#include <span>
#include <utility>

#include "kvsim/replay.h"

namespace kvsim::internal {

struct Distribution {
  double mean = 0;
  std::array<double, 3> percentiles{};  // 50, 90 and 99: exact, and interpolated as NumPy does
  double max = 0;

  // Each figure, under its name in a result.
  std::array<std::pair<const char*, double>, 5> Named() const {
    return {{{"mean", mean},
             {"p50", percentiles[0]},
             {"p90", percentiles[1]},
             {"p99", percentiles[2]},
             {"max", max}}};
  }
};

// Overwrites `values`, which are from 0 to 2^63. Nothing if there are none.
std::optional<Distribution> DistributionOf(std::span<double> values);

// Each gap counts as the mean of its bucket.
std::optional<Distribution> DistributionOf(const TokenGaps& gaps);

}  // namespace kvsim::internal
