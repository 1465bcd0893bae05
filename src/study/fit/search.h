// Finds where passing turns to failing, along a setting on which results need not be monotonic.
#pragma once

#include <functional>
#include <optional>
#include <vector>

namespace kvsim::internal {

// The values that a setting can take: whole numbers, or else those of three significant digits.
struct Dial {
  double safest = 0;  // the largest pool, or the lowest load
  double boldest = 0;
  double start = 0;
  bool whole = true;

  // The nearest value that the dial has.
  double Snap(double value) const;
  // The value `factor` times as safe, and at least one notch safer unless it is the safest.
  double Safer(double value, double factor) const;
  bool IsSafer(double value, double than) const {
    return safest > boldest ? value > than : value < than;
  }
};

struct Edge {
  double passes = 0;
  std::optional<double> fails;  // the next bolder value; absent at the end of the dial
};

// Nothing if no value that was tried passes. It may ask about a value more than once.
std::optional<Edge> FindEdge(const Dial& dial, const std::function<bool(double)>& passes);

// Values from one notch to a quarter safer than `value`, the nearest first.
std::vector<double> SafeSide(const Dial& dial, double value);

}  // namespace kvsim::internal
