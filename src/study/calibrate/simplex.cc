#include "study/calibrate/simplex.h"

#include <algorithm>
#include <cmath>

namespace kvsim::internal {
namespace {

constexpr int kMaxSimplexMoves = 120;

struct Trial {
  Point point;
  double cost;
};
using Simplex = std::array<Trial, 4>;

Point Towards(const Point& from, const Point& to, double share) {
  return {std::lerp(from[0], to[0], share), std::lerp(from[1], to[1], share),
          std::lerp(from[2], to[2], share)};
}

double Spread(const Simplex& simplex) {
  double spread = 0;
  for (const Trial& trial : simplex) {
    for (std::size_t i = 0; i < trial.point.size(); ++i) {
      spread = std::max(spread, std::abs(trial.point.at(i) - simplex[0].point.at(i)));
    }
  }
  return spread;
}

// Moves the worst point through the centre of the others; failing that, all towards the best.
void Improve(Simplex& simplex, const std::function<Trial(const Point&)>& attempt) {
  auto& [best, second, third, worst] = simplex;
  const Point centre = Towards(Towards(best.point, second.point, 0.5), third.point, 1.0 / 3);
  Trial next = attempt(Towards(worst.point, centre, 2));
  if (next.cost < best.cost) {
    next = std::ranges::min(next, attempt(Towards(worst.point, centre, 3)), {}, &Trial::cost);
  } else if (next.cost >= third.cost) {
    next = attempt(Towards(worst.point, centre, next.cost < worst.cost ? 1.5 : 0.5));
  }
  if (next.cost < worst.cost) {
    worst = next;
    return;
  }
  for (Trial* trial : {&second, &third, &worst})
    *trial = attempt(Towards(best.point, trial->point, 0.5));
}

}  // namespace

Point Minimise(const std::function<double(const Point&)>& cost, const Point& start, double reach,
               double close) {
  const auto attempt = [&](const Point& point) { return Trial{point, cost(point)}; };
  const auto [x, y, z] = start;
  Simplex simplex = {attempt(start), attempt({x + reach, y, z}), attempt({x, y + reach, z}),
                     attempt({x, y, z + reach})};
  for (int move = 0;; ++move) {
    std::ranges::stable_sort(simplex, {}, &Trial::cost);
    if (move == kMaxSimplexMoves || Spread(simplex) < close) return simplex[0].point;
    Improve(simplex, attempt);
  }
}

}  // namespace kvsim::internal
