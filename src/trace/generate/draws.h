// The random draws of the generators.
#pragma once

#include <cstdint>
#include <string_view>

#include "base/random.h"

namespace kvsim::internal {

// With a mean of 1. A gamma shape of 1 is exponential, and a lower one is burstier.
double DrawExponential(Random& random);
double DrawGamma(Random& random, double shape);

// Of whole numbers from 1 to kMaxTokens.
class CountDistribution {
 public:
  // `text` is "N", "uniform:LOW,HIGH", "exponential:MEAN" or "lognormal:MEDIAN,SIGMA". Throws an
  // Error that names `flag`.
  CountDistribution(std::string_view text, std::string_view flag);

  std::int64_t Draw(Random& random) const;

 private:
  enum class Shape : std::uint8_t { kUniform, kExponential, kLognormal };

  Shape shape_ = Shape::kUniform;
  double first_ = 0;
  double second_ = 0;
};

}  // namespace kvsim::internal
