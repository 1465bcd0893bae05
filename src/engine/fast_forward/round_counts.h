#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

#include "engine/metering/skipped_steps.h"

namespace kvsim::internal {

// How often something will happen in each of the coming `period` rounds.
class RoundCounts {
 public:
  explicit RoundCounts(std::int64_t period)
      : counts_(period), period_(period), is_power_of_two_(std::has_single_bit(period_)) {}

  // A place stands for the same round for as long as that is to come, and then for the one a period
  // later. REQUIRES: 0 <= ahead <= period.
  std::size_t PlaceAhead(std::int64_t ahead) const {
    const std::size_t place = now_ + ahead;
    return place < period_ ? place : place - period_;
  }
  void Add(std::size_t place, int count) { counts_[place] += count; }
  std::int64_t now() const { return counts_[now_]; }
  // Goes on to the round of another with the same period.
  RoundCounts& Follow(const RoundCounts& other) {
    now_ = other.now_;
    return *this;
  }

  // Goes on by some rounds, whose counts come again a period later.
  void Turn() { now_ = PlaceAhead(1); }
  void Turn(std::int64_t rounds) { now_ = (now_ + rounds) % period_; }
  // Goes on by a round whose count is over, and returns that.
  std::int64_t Pop() { return std::exchange(counts_[std::exchange(now_, PlaceAhead(1))], 0); }
  // The same for several, and returns the last one's. REQUIRES: 0 < rounds <= period.
  std::int64_t Pop(std::int64_t rounds) {
    const std::int64_t last = counts_[PlaceAhead(rounds - 1)];
    const std::size_t to_end = std::min<std::size_t>(rounds, period_ - now_);
    std::fill_n(&counts_[now_], to_end, 0);
    std::fill_n(counts_.begin(), rounds - to_end, 0);
    now_ = PlaceAhead(rounds);
    return last;
  }

  // Sets totals[i] to the sum of the next i + 1 rounds, for each i below `rounds`.
  void Accumulate(std::size_t rounds, std::vector<std::int64_t>& totals) const {
    if (totals.size() < rounds + kStepsInStride) totals.resize(rounds + kStepsInStride);
    if (!is_power_of_two_) {
      std::int64_t sum = 0;
      for (std::size_t i = 0; i < rounds; ++i) totals[i] = sum += counts_[(now_ + i) % period_];
      return;
    }
    ForStepsAndBeyond(rounds, [out = totals.data(), counts = counts_.data(), first = now_,
                               mask = period_ - 1, sum = std::int64_t{0}](std::size_t i) mutable {
      out[i] = sum += counts[(first + i) & mask];
    });
  }

 private:
  std::vector<std::int32_t> counts_;
  std::size_t period_;
  bool is_power_of_two_;
  std::size_t now_ = 0;
};

}  // namespace kvsim::internal
