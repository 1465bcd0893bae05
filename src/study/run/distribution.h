#pragma once

#include <array>
#include <optional>
#include <span>

namespace kvsim {

struct Distribution {
  double mean = 0;
  std::array<double, 3> percentiles{};  // 50, 90 and 99: exact, and interpolated as NumPy does
  double max = 0;
};

// Overwrites `values`, which are from 0 to 2^63. Nothing if there are none.
std::optional<Distribution> DistributionOf(std::span<double> values);

}  // namespace kvsim
