#include "study/run/distribution.h"

#include <numeric>

namespace kvsim {

std::int64_t PercentileFinder::ChooseBuckets() {
  const std::int64_t count = std::accumulate(counts_.begin(), counts_.end(), std::int64_t{0});
  if (count == 0) return 0;
  constexpr std::array<std::int64_t, 3> kPercents = {50, 90, 99};
  for (std::size_t i = 0; i < kPercents.size(); ++i) {
    const std::int64_t hundredths = (count - 1) * kPercents[i];
    places_[2 * i] = hundredths / 100;
    places_[2 * i + 1] = (hundredths + 99) / 100;
    fractions_[i] = static_cast<double>(hundredths % 100) / 100;
  }
  const auto ranks = places_;
  std::int64_t below = 0;
  std::int64_t kept = 0;
  for (std::size_t bucket = 0; below < count; below += counts_[bucket++]) {
    if (counts_[bucket] == 0) continue;
    for (std::size_t i = 0; i < ranks.size(); ++i) {
      if (ranks[i] < below || ranks[i] >= below + counts_[bucket]) continue;
      chosen_[bucket] = bucket > 0;
      places_[i] = bucket > 0 ? kept + ranks[i] - below : -1;
    }
    if (chosen_[bucket]) kept += counts_[bucket];
  }
  kept_.resize(kept);
  return count;
}

std::array<double, 3> PercentileFinder::Select() {
  auto unsorted = kept_.begin();  // all before it are in their sorted places, or at most those
  const auto at = [&](std::int64_t place) {
    if (place < 0) return 0.0;
    const auto nth = kept_.begin() + place;
    if (nth == unsorted) std::iter_swap(nth, std::min_element(nth, kept_.end()));
    if (nth > unsorted) std::nth_element(unsorted, nth, kept_.end());
    unsorted = std::max(unsorted, nth + 1);
    return *nth;
  };
  std::array<double, 3> percentiles{};
  for (std::size_t i = 0; i < percentiles.size(); ++i) {
    const double low = at(places_[2 * i]);
    percentiles[i] = low + (at(places_[2 * i + 1]) - low) * fractions_[i];
  }
  return percentiles;
}

}  // namespace kvsim
