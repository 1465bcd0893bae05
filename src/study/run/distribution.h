#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <optional>
#include <vector>

namespace kvsim {

struct Distribution {
  double mean = 0;
  std::array<double, 3> percentiles{};  // 50, 90 and 99, interpolated as NumPy does
  double max = 0;
};

// Exact percentiles without storing or sorting the values: one pass counts them into buckets, and
// a second keeps only the buckets that a percentile falls in.
class PercentileFinder {
 public:
  // `for_each(f)` calls f with each value, from 0 to 2^63, and is called up to twice. Nothing if
  // there are no values.
  template <typename ForEach>
  static std::optional<Distribution> Describe(const ForEach& for_each) {
    PercentileFinder finder;
    double sum = 0;
    double max = 0;
    for_each([&](double value) {
      ++finder.counts_[BucketOf(value)];
      sum += value;
      max = std::max(max, value);
    });
    const std::int64_t count = finder.ChooseBuckets();
    if (count == 0) return std::nullopt;
    if (finder.kept_.empty()) return Distribution{sum / static_cast<double>(count), {}, max};
    double* next = finder.kept_.data();
    for_each([&](double value) {
      if (finder.chosen_[BucketOf(value)]) *next++ = value;
    });
    return Distribution{sum / static_cast<double>(count), finder.Select(), max};
  }

 private:
  static constexpr std::size_t kBuckets = 1 + 64 * 16;

  // Bucket 0 holds the zeros. The others are sixteenths of a power of two.
  static std::size_t BucketOf(double value) {
    const auto top = static_cast<std::int64_t>(std::bit_cast<std::uint64_t>(value) >> 48);
    return value == 0 ? 0 : 1 + std::max<std::int64_t>(top - 1023 * 16, 0);
  }

  // Makes room for the values to keep, and returns the number of all values.
  std::int64_t ChooseBuckets();
  std::array<double, 3> Select();

  std::array<std::int32_t, kBuckets> counts_{};
  std::array<bool, kBuckets> chosen_{};
  std::vector<double> kept_;
  // For each percentile: the places in sorted `kept_` of the two values that it lies between
  // (-1 for a zero), and how far along it is.
  std::array<std::int64_t, 6> places_{};
  std::array<double, 3> fractions_{};
};

}  // namespace kvsim
