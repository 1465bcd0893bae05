// Finds where passing turns to failing, along a setting on which results need not be monotonic.
#pragma once

#include <map>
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

// Whether each value that was tried passed.
using Tried = std::map<double, bool>;

// The value to try next; nothing once the search is over.
std::optional<double> NextToTry(const Dial& dial, const Tried& tried);

// The boldest value that passed, and the nearest failure past it. Nothing if none passed.
std::optional<Edge> EdgeIn(const Dial& dial, const Tried& tried);

// Values from one notch to a quarter safer than `value`, the nearest first.
std::vector<double> SafeSide(const Dial& dial, double value);

// Values up to a twentieth bolder than `value`, if the dial is that fine.
std::vector<double> BoldSide(const Dial& dial, double value);

}  // namespace kvsim::internal
