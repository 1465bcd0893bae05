#pragma once

#include <array>
#include <functional>

namespace kvsim::internal {

using Point = std::array<double, 3>;

// A point near `start` where `cost` is low, by Nelder and Mead's method. It needs no gradient, and
// a replay has none. The first trials are `reach` away, and it stops when all are within `close`.
Point Minimise(const std::function<double(const Point&)>& cost, const Point& start, double reach,
               double close);

}  // namespace kvsim::internal
