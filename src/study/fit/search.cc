#include "study/fit/search.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/str_format.h"

namespace kvsim::internal {
namespace {

double Bolder(const Dial& dial, double value, double factor = 2) {
  return dial.Snap(dial.safest > dial.boldest ? value / factor : value * factor);
}

// Looks toward safety in growing strides. Then it looks the other way, because some conditions,
// such as on throughput or on time per token, fail on the safe side.
std::optional<double> NextForAnyPass(const Dial& dial, const Tried& tried) {
  double value = dial.start;
  for (double stride = 2; tried.contains(value) && value != dial.safest; stride *= 2) {
    value = dial.Safer(value, stride);
  }
  if (!tried.contains(value)) return value;
  for (value = dial.start; value != dial.boldest;) {
    value = Bolder(dial, value);
    if (!tried.contains(value)) return value;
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

std::optional<Edge> EdgeIn(const Dial& dial, const Tried& tried) {
  std::optional<Edge> edge;
  for (const auto& [value, passed] : tried) {
    if (passed && (!edge || dial.IsSafer(edge->passes, value))) edge = {.passes = value};
  }
  if (!edge) return edge;
  for (const auto& [value, passed] : tried) {
    const bool is_nearer = !edge->fails || dial.IsSafer(value, *edge->fails);
    if (dial.IsSafer(edge->passes, value) && is_nearer) edge->fails = value;
  }
  return edge;
}

std::optional<double> NextToTry(const Dial& dial, const Tried& tried) {
  const std::optional<Edge> edge = EdgeIn(dial, tried);
  if (!edge) return NextForAnyPass(dial, tried);
  const double next =
      edge->fails ? dial.Snap(std::sqrt(edge->passes * *edge->fails)) : Bolder(dial, edge->passes);
  return tried.contains(next) ? std::nullopt : std::optional(next);
}

std::vector<double> SafeSide(const Dial& dial, double value) {
  std::vector<double> values;
  for (const double factor : {1.0, 1.002, 1.005, 1.01, 1.02, 1.05, 1.1, 1.25}) {
    const double near = dial.Safer(value, factor);
    if (near != (values.empty() ? value : values.back())) values.push_back(near);
  }
  return values;
}

std::vector<double> BoldSide(const Dial& dial, double value) {
  std::vector<double> values;
  for (const double factor : {1.005, 1.01, 1.02, 1.05}) {
    const double near = Bolder(dial, value, factor);
    if (near != (values.empty() ? value : values.back())) values.push_back(near);
  }
  return values;
}

}  // namespace kvsim::internal
