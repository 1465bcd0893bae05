#include "study/calibrate/least_squares.h"

#include <algorithm>
#include <cstddef>
#include <functional>
#include <numeric>

namespace kvsim::internal {
namespace {

double Dot(const Vector& a, const Vector& b) {
  return std::inner_product(a.begin(), a.end(), b.begin(), 0.0);
}

// The move that best cancels `residuals` if they are linear in it, with `damping` on its length.
Vector DampedMove(const std::vector<Vector>& slopes, const Vector& residuals, double damping) {
  // The normal equations, each with its right side last. They are positive definite.
  std::vector<Vector> rows(slopes.size());
  for (std::size_t i = 0; i < rows.size(); ++i) {
    for (const Vector& other : slopes) rows[i].push_back(Dot(slopes[i], other));
    rows[i][i] += damping;
    rows[i].push_back(-Dot(slopes[i], residuals));
  }
  for (std::size_t pivot = 0; pivot < rows.size(); ++pivot) {
    for (std::size_t i = 0; i < rows.size(); ++i) {
      const double times = i == pivot ? 0 : rows[i][pivot] / rows[pivot][pivot];
      for (std::size_t j = pivot; j <= rows.size(); ++j) rows[i][j] -= times * rows[pivot][j];
    }
  }
  Vector move(rows.size());
  for (std::size_t i = 0; i < rows.size(); ++i) move[i] = rows[i].back() / rows[i][i];
  return move;
}

}  // namespace

double SumOfSquares(const Vector& values) { return Dot(values, values); }

Vector ImproveFit(const std::function<Vector(const Vector&)>& residuals, const Vector& start,
                  double reach) {
  const Vector here = residuals(start);
  std::vector<Vector> slopes;
  for (std::size_t i = 0; i < start.size(); ++i) {
    const auto aside = [&](double offset) {
      Vector point = start;
      point[i] += offset;
      return residuals(point);
    };
    Vector& slope = slopes.emplace_back(aside(reach));
    std::ranges::transform(slope, aside(-reach), slope.begin(), [&](double above, double below) {
      return (above - below) / (2 * reach);
    });
  }
  const double cost = SumOfSquares(here);
  for (const double damping : {1e-3, 0.1, 1.0, 10.0, 100.0}) {
    Vector next = DampedMove(slopes, here, damping * cost + 1e-9);
    std::ranges::transform(next, start, next.begin(), std::plus());
    if (SumOfSquares(residuals(next)) < cost) return next;
  }
  return start;
}

}  // namespace kvsim::internal
