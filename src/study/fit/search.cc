#include "study/fit/search.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/str_format.h"

namespace kvsim::internal {
namespace {

// Twice as bold, or the end of the dial.
double Bolder(const Dial& dial, double value) {
  return dial.Snap(dial.safest > dial.boldest ? value / 2 : value * 2);
}

// Looks toward safety in growing strides. Then it looks the other way, because some conditions,
// such as on throughput or on time per token, fail on the safe side.
std::optional<double> FindAnyPass(const Dial& dial, const std::function<bool(double)>& passes) {
  double value = dial.start;
  for (int stride = 2; !passes(value); stride *= 2) {
    if (value == dial.safest) break;
    value = dial.Safer(value, stride);
  }
  if (passes(value)) return value;
  for (value = dial.start; value != dial.boldest;) {
    value = Bolder(dial, value);
    if (passes(value)) return value;
  }
  return std::nullopt;
}

}  // namespace

double Dial::Snap(double value) const {
  value = std::clamp(value, std::min(safest, boldest), std::max(safest, boldest));
  return whole ? std::round(value) : std::stod(absl::StrFormat("%.3g", value));
}

double Dial::Safer(double value, double factor) const {
  const double direction = safest > boldest ? 1 : -1;
  const double notch = whole ? 1 : std::pow(10, std::floor(std::log10(value * 0.9999)) - 2);
  const double scaled = value * std::pow(factor, direction);
  return Snap(value + direction * std::max(notch, std::abs(scaled - value)));
}

std::optional<Edge> FindEdge(const Dial& dial, const std::function<bool(double)>& passes) {
  std::optional<double> failed;  // the safest failure so far
  const std::optional<double> found = FindAnyPass(dial, [&](double value) {
    const bool passed = passes(value);
    if (!passed && (!failed || dial.IsSafer(value, *failed))) failed = value;
    return passed;
  });
  if (!found) return std::nullopt;

  double good = *found;
  double bad = failed && dial.IsSafer(good, *failed) ? *failed : Bolder(dial, good);
  while (passes(bad)) {
    if (bad == dial.boldest) return Edge{.passes = bad};
    good = bad;
    bad = Bolder(dial, bad);
  }
  for (;;) {
    const double middle = dial.Snap(std::sqrt(good * bad));
    if (middle == good || middle == bad) return Edge{.passes = good, .fails = bad};
    (passes(middle) ? good : bad) = middle;
  }
}

std::vector<double> SafeSide(const Dial& dial, double value) {
  std::vector<double> values;
  for (const double factor : {1.0, 1.002, 1.005, 1.01, 1.02, 1.05, 1.1, 1.25}) {
    const double near = dial.Safer(value, factor);
    if (near != (values.empty() ? value : values.back())) values.push_back(near);
  }
  return values;
}

}  // namespace kvsim::internal
