#include "trace/generate/draws.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "base/fail.h"
#include "base/quantity.h"
#include "base/text.h"

namespace kvsim::internal {
namespace {

// The C library's log and exp may differ between platforms in their last bit. These two use only
// operations that IEEE 754 defines exactly.
constexpr double kLogOfTwo = 0.6931471805599453;

double PortableLog(double x) {
  int exponent = 0;
  const double mantissa = std::frexp(x, &exponent);
  const double ratio = (mantissa - 1) / (mantissa + 1);
  double series = 0;
  for (int odd = 33; odd > 0; odd -= 2) series = series * ratio * ratio + 1.0 / odd;
  return 2 * ratio * series + exponent * kLogOfTwo;
}

double PortableExp(double x) {
  const double twos = std::clamp(std::floor(x / kLogOfTwo), -1000.0, 1000.0);
  const double rest = std::clamp(x - twos * kLogOfTwo, 0.0, 1.0);
  double series = 1;
  for (int term = 18; term > 0; --term) series = 1 + series * rest / term;
  return std::ldexp(series, static_cast<int>(twos));
}

// Marsaglia's polar method.
double DrawNormal(Random& random) {
  while (true) {
    const double x = 2 * random.Fraction() - 1;
    const double y = 2 * random.Fraction() - 1;
    const double square = x * x + y * y;
    if (square > 0 && square < 1) return x * std::sqrt(-2 * PortableLog(square) / square);
  }
}

}  // namespace

double DrawExponential(Random& random) {
  return std::max(-PortableLog(1 - random.Fraction()), 0.0);
}

// Marsaglia and Tsang's method for a shape one higher, brought down by a power of a uniform draw.
double DrawGamma(Random& random, double shape) {
  const double d = shape + 2.0 / 3;
  while (true) {
    const double x = DrawNormal(random);
    const double root = 1 + x / std::sqrt(9 * d);
    const double v = root * root * root;
    if (v > 0 && -DrawExponential(random) < x * x / 2 + d * (1 - v + PortableLog(v))) {
      return d * v * PortableExp(-DrawExponential(random) / shape) / shape;
    }
  }
}

CountDistribution::CountDistribution(std::string_view text, std::string_view flag) {
  const std::size_t colon = text.find(':');
  const std::string_view name = Contains(text, ':') ? text.substr(0, colon) : "";
  std::vector<double> numbers;
  for (const std::string_view part : SplitAt(',', text.substr(name.empty() ? 0 : colon + 1))) {
    const std::optional<std::int64_t> count = ParseCount(part);
    numbers.push_back(ParseReal(part).value_or(static_cast<double>(count.value_or(-1))));
  }
  if (name == "exponential") shape_ = Shape::kExponential;
  if (name == "lognormal") shape_ = Shape::kLognormal;
  const bool known = name.empty() || name == "uniform" || shape_ != Shape::kUniform;
  if (known && numbers.size() == (name.empty() || shape_ == Shape::kExponential ? 1 : 2)) {
    first_ = numbers.front();
    second_ = numbers.back();
  }
  if (first_ < 1 || second_ < (shape_ == Shape::kUniform ? first_ : 0) ||
      std::max(first_, second_) > kMaxTokens) {
    Fail(
        "%s must be N, uniform:LOW,HIGH, exponential:MEAN or lognormal:MEDIAN,SIGMA, with counts "
        "from 1 to %s; got \"%s\"",
        flag, FormatCount(kMaxTokens), text);
  }
}

std::int64_t CountDistribution::Draw(Random& random) const {
  if (shape_ == Shape::kUniform) return random.Between(std::llround(first_), std::llround(second_));
  const double factor = shape_ == Shape::kExponential ? DrawExponential(random)
                                                      : PortableExp(second_ * DrawNormal(random));
  return std::llround(std::clamp<double>(first_ * factor, 1, kMaxTokens));
}

}  // namespace kvsim::internal
