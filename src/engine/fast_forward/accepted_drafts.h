#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <numeric>
#include <span>
#include <vector>

#include "cache/usage_counters.h"
#include "engine/core/sampler.h"
#include "engine/metering/skipped_steps.h"

namespace kvsim::internal {

// Sums the drafts that many requests have accepted in one round, without visiting them. Each gets
// the acceptance length's whole drafts, and one more whenever its fractions add up to a whole. The
// rounds stand on a circle by the fraction that they have added up to, and a request gets its extra
// draft in those on one arc of it.
class AcceptedDrafts {
 public:
  explicit AcceptedDrafts(const Sampler& sampler) {
    const std::int64_t fraction = sampler.accepted_parts() % Sampler::kParts;
    const std::int64_t unit = std::gcd(fraction, Sampler::kParts);
    whole_ = sampler.accepted_parts() / Sampler::kParts;
    arc_ = fraction / unit;
    circle_ = Sampler::kParts / unit;
    extra_.resize(circle_);
  }

  // For a request that has verified `verified` steps when `round` is the next to settle. Each of
  // its drafts counts as `weight`; the opposite weight takes it out again.
  void Add(std::int64_t verified, std::int64_t round, Lengths weight) {
    in_every_round_ += weight * whole_;
    const std::int64_t first = PlaceOf(round + (verified + 1) * (circle_ - 1));
    const std::int64_t to_top = std::min(arc_, circle_ - first);
    for (Lengths& extra : std::span(extra_).subspan(first, to_top)) extra += weight;
    for (Lengths& extra : std::span(extra_).first(arc_ - to_top)) extra += weight;
  }

  Lengths In(std::int64_t round) const { return in_every_round_ + extra_[PlaceOf(round)]; }

  // Sets totals[i] to `start` plus the drafts of the i rounds from `first` on, for each i below
  // `rounds`. REQUIRES: `totals` has room for a stride more.
  void Accumulate(std::int64_t first, std::size_t rounds, std::int64_t start,
                  std::int64_t* totals) const {
    ForStepsAndBeyond(
        rounds, [totals, sum = start, place = PlaceOf(first), arc = arc_, circle = circle_,
                 whole = in_every_round_.computed, extra = extra_.data()](std::size_t i) mutable {
          totals[i] = sum;
          sum += whole + extra[place].computed;
          place += place + arc < circle ? arc : arc - circle;
        });
  }

 private:
  std::int64_t PlaceOf(std::int64_t round) const { return round * arc_ % circle_; }

  std::int64_t whole_;
  std::int64_t arc_;
  std::int64_t circle_;
  Lengths in_every_round_;
  std::vector<Lengths> extra_;  // by place
};

}  // namespace kvsim::internal
