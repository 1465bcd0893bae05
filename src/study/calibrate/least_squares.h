#pragma once

#include <functional>
#include <vector>

namespace kvsim::internal {

using Vector = std::vector<double>;

double SumOfSquares(const Vector& values);

// One step of Levenberg and Marquardt's method: a point near `start` whose residuals have a smaller
// sum of squares, or else `start`. Slopes are measured over `reach`, which can span a replay's
// ripples.
Vector ImproveFit(const std::function<Vector(const Vector&)>& residuals, const Vector& start,
                  double reach);

}  // namespace kvsim::internal
