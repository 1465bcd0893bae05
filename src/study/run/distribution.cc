// Percentiles without sorting: one pass counts the values into buckets, and a second keeps only the
// buckets that a percentile falls in.
#include "study/run/distribution.h"

#include <algorithm>
#include <bit>
#include <cstdint>
#include <vector>

namespace kvsim::internal {
namespace {

// Bucket 0 holds the zeros, which are common. The others are sixteenths of a power of two.
constexpr std::size_t kValueBuckets = 1 + 64 * 16;

std::size_t BucketOfValue(double value) {
  const auto top = std::bit_cast<std::int64_t>(value) >> 48;
  return std::max<std::int64_t>(top - (1023 * 16 - 1), top > 0 ? 1 : 0);
}

constexpr std::array<std::int64_t, 3> kPercents = {50, 90, 99};

// `at(rank)` gives the value at a place in sorted order. It is asked in rising order of percentile.
std::array<double, 3> PercentilesOf(std::int64_t count, const auto& at) {
  std::array<double, 3> percentiles{};
  for (std::size_t i = 0; i < kPercents.size(); ++i) {
    const std::int64_t hundredths = (count - 1) * kPercents[i];
    const double low = at(hundredths / 100);
    const double along = static_cast<double>(hundredths % 100) / 100;
    percentiles[i] = low + (at((hundredths + 99) / 100) - low) * along;
  }
  return percentiles;
}

// For each percentile, the places in sorted order of the two values that it lies between.
using Ranks = std::array<std::int64_t, 6>;

// Moves the values of the buckets that hold `ranks` to the front, and returns them. `ranks` then
// count among those alone, and are negative for a zero.
std::span<double> KeepBucketsOf(Ranks& ranks, std::span<double> values,
                                const std::array<std::int32_t, kValueBuckets>& counts) {
  std::array<bool, kValueBuckets> chosen{};
  const Ranks sorted = ranks;
  const std::int64_t highest = std::ranges::max(ranks);
  std::int64_t kept = 0;
  std::int64_t below = counts[0];
  ranks.fill(-1);
  for (std::size_t bucket = 1; below <= highest; below += counts[bucket++]) {
    for (std::size_t i = 0; counts[bucket] > 0 && i < ranks.size(); ++i) {
      if (sorted[i] < below || sorted[i] >= below + counts[bucket]) continue;
      chosen[bucket] = true;
      ranks[i] = kept + sorted[i] - below;
    }
    if (chosen[bucket]) kept += counts[bucket];
  }
  auto next = values.begin();
  for (auto value = values.begin(); next != values.begin() + kept; ++value) {
    if (chosen[BucketOfValue(*value)]) *next++ = *value;
  }
  return values.first(kept);
}

}  // namespace

std::optional<Distribution> DistributionOf(std::span<double> values) {
  if (values.empty()) return std::nullopt;
  std::array<std::int32_t, kValueBuckets> counts{};
  double sum = 0;
  double max = 0;
  for (const double value : values) {
    ++counts[BucketOfValue(value)];
    sum += value;
    max = std::max(max, value);
  }
  Distribution found{.mean = sum / static_cast<double>(values.size()), .max = max};
  const std::int64_t last = std::ssize(values) - 1;
  Ranks ranks{};
  for (std::size_t i = 0; i < kPercents.size(); ++i) {
    ranks[2 * i] = last * kPercents[i] / 100;
    ranks[2 * i + 1] = (last * kPercents[i] + 99) / 100;
  }
  const Ranks among_all = ranks;
  const std::span<double> kept = KeepBucketsOf(ranks, values, counts);
  auto unsorted = kept.begin();  // each value asked for before it is in its sorted place
  const auto at = [&](std::int64_t place) {
    const std::int64_t rank = ranks[std::ranges::find(among_all, place) - among_all.begin()];
    if (rank < 0) return 0.0;
    const auto nth = kept.begin() + rank;
    if (nth == unsorted) std::iter_swap(nth, std::min_element(nth, kept.end()));
    if (nth > unsorted) std::nth_element(unsorted, nth, kept.end());
    unsorted = std::max(unsorted, nth + 1);
    return *nth;
  };
  found.percentiles = PercentilesOf(std::ssize(values), at);
  return found;
}

std::optional<Distribution> DistributionOf(const TokenGaps& gaps) {
  if (gaps.buckets.empty()) return std::nullopt;
  std::vector<std::int64_t> ends;  // of each bucket, in sorted order
  double sum = 0;
  for (const TokenGaps::Bucket& bucket : gaps.buckets) {
    ends.push_back(bucket.count + (ends.empty() ? 0 : ends.back()));
    sum += bucket.mean * static_cast<double>(bucket.count);
  }
  const auto at = [&](std::int64_t rank) {
    return gaps.buckets[std::ranges::upper_bound(ends, rank) - ends.begin()].mean;
  };
  return Distribution{.mean = sum / static_cast<double>(ends.back()),
                      .percentiles = PercentilesOf(ends.back(), at),
                      .max = static_cast<double>(gaps.longest)};
}

}  // namespace kvsim::internal
