#pragma once

#include <algorithm>
#include <cstdint>

#include "base/count.h"

namespace kvsim::internal {

// The share of what running requests may still generate for which admission leaves room
// [NewTokenRatioTracker]. It decays with each decode round, which is worked out when it is read.
class NewTokenRatio {
 public:
  // After a retraction, this many more tokens are expected of each request, and made room for.
  static constexpr TokenCount kRetractionSlack = 20;

  explicit NewTokenRatio(double conservativeness)
      : first_(std::min(kFirst * conservativeness, 1.0)),
        least_(first_ * kLeastShare),
        decay_((first_ - least_) / kDecayRounds),
        value_(first_) {}

  double After(std::int64_t rounds) {
    for (; round_ < rounds && value_ != least_; ++round_)
      value_ = std::max(value_ - decay_, least_);
    round_ = std::max(round_, rounds);
    return value_;
  }
  void Reset(std::int64_t rounds) { Set(first_, rounds); }
  // It does not decay in the round that follows `rounds`.
  void Hold(std::int64_t rounds) { Set(After(rounds), rounds + 1); }
  void Set(double value, std::int64_t rounds) {
    value_ = value;
    round_ = rounds;
  }

 private:
  static constexpr double kFirst = 0.7;
  static constexpr double kLeastShare = 0.14;
  static constexpr double kDecayRounds = 600;

  const double first_;
  const double least_;
  const double decay_;
  double value_;
  std::int64_t round_ = 0;
};

}  // namespace kvsim::internal
