#pragma once

#include <cstdint>
#include <random>

namespace kvsim::internal {

// Seeded draws that are the same on every platform, which the standard distributions are not.
class Random {
 public:
  explicit Random(std::uint64_t seed) : bits_(seed) {}

  // In [0, 1).
  double Fraction() { return static_cast<double>(bits_() >> 11) * 0x1p-53; }

  // In [low, high].
  std::int64_t Between(std::int64_t low, std::int64_t high) {
    return low + static_cast<std::int64_t>(bits_() % static_cast<std::uint64_t>(high - low + 1));
  }

  bool Chance(double probability) { return Fraction() < probability; }

 private:
  std::mt19937_64 bits_;
};

}  // namespace kvsim::internal
