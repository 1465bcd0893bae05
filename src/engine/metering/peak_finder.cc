#include "engine/metering/peak_finder.h"

#include <bit>

namespace kvsim::internal {

void PeakFinder::Reset(SimTime from, SimTime until) {
  from_ = from;
  shift_ =
      static_cast<int>(std::bit_width(static_cast<std::uint64_t>(until - from) / bins_.size()));
  bins_.fill({});
  changes_.clear();
}

std::optional<PeakFinder::Peak> PeakFinder::Above(std::int64_t record) {
  // The sum is known at the end of each bin, so the peak is no lower than the highest of those.
  Peak best = {.value = record};
  std::int64_t sum = 0;
  for (const Bin& bin : bins_) best.value = std::max(best.value, (sum += bin.net) - 1);

  sum = 0;
  for (const Bin& bin : bins_) {
    if (sum + bin.rises > best.value) Search(bin, sum, best);
    sum += bin.net;
  }
  return best.value > record ? std::optional(best) : std::nullopt;
}

void PeakFinder::Search(const Bin& bin, std::int64_t sum, Peak& best) {
  sorted_.clear();
  for (std::int64_t i = bin.latest; i >= 0; i = changes_[i].previous)
    sorted_.push_back(changes_[i]);
  std::ranges::sort(sorted_, {}, &Change::time);
  for (std::size_t i = 0; i < sorted_.size(); ++i) {
    sum += sorted_[i].difference;
    const bool holds = i + 1 == sorted_.size() || sorted_[i + 1].time > sorted_[i].time;
    if (holds && sum > best.value) best = {sum, sorted_[i].time};
  }
}

}  // namespace kvsim::internal
