#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cassert>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "base/count.h"
#include "engine/metering/gauges.h"

namespace kvsim::internal {

// A set of gauges, with a bit for each.
using GaugeSet = std::uint32_t;

// What one more of something adds to the gauges. Only the few that it changes are listed.
class Slope {
 public:
  struct Change {
    std::size_t gauge;
    std::int64_t rate;
  };

  [[gnu::always_inline]] void Assign(const Gauges& rates) {
    Change* next = changes_.data();
    GaugeSet falling = 0;
    GaugeSet rising = 0;
    ForEachGauge([&](std::size_t i) {
      if (rates[i] >= 0) return;
      *next++ = {i, rates[i]};
      falling |= GaugeSet{1} << i;
    });
    falls_ = next - changes_.data();
    ForEachGauge([&](std::size_t i) {
      if (rates[i] <= 0) return;
      *next++ = {i, rates[i]};
      rising |= GaugeSet{1} << i;
    });
    count_ = next - changes_.data();
    rising_ = rising;
    moving_ = rising | falling;
  }
  void Assign(const Slope& other) {
    count_ = other.count_;
    falls_ = other.falls_;
    rising_ = other.rising_;
    moving_ = other.moving_;
    std::ranges::copy(other.changes(), changes_.begin());
  }
  void Clear() { count_ = falls_ = rising_ = moving_ = 0; }

  GaugeSet rising() const { return rising_; }
  GaugeSet moving() const { return moving_; }
  std::span<const Change> changes() const { return {changes_.data(), count_}; }
  std::span<const Change> falls() const { return {changes_.data(), falls_}; }
  std::int64_t RateOf(std::size_t gauge) const {
    if ((moving_ >> gauge & 1) == 0) return 0;
    for (const Change& change : changes()) {
      if (change.gauge == gauge) return change.rate;
    }
    return 0;
  }

 private:
  std::size_t count_ = 0;
  std::size_t falls_ = 0;  // which come first
  GaugeSet rising_ = 0;
  GaugeSet moving_ = 0;
  std::array<Change, kGauges> changes_{};
};

// A skip's length cannot be foreseen, and the branch that ends a loop over its steps costs more
// than a few steps do. So where it does no harm, the loop runs on to a multiple of this.
inline constexpr std::size_t kStepsInStride = 16;

template <typename Visit>
void ForStepsAndBeyond(std::size_t steps, Visit visit) {
  for (std::size_t first = 0; first < steps; first += kStepsInStride) {
#pragma GCC unroll 16
    for (std::size_t step = 0; step < kStepsInStride; ++step) visit(first + step);
  }
}

// Steps in which the same requests only decode. Every gauge is then linear in the number of steps,
// and of a few other things that are counted, so a skip is measured as a whole.
class SkippedSteps {
 public:
  // Within these bounds a sum of durations x steps, or x counts, fits in 64 bits.
  static constexpr SimTime kLongest = SimTime{1} << 36;
  static constexpr std::int64_t kMostCounted = 1 << 25;
  static constexpr std::int64_t kMostSteps = 1024;
  static constexpr std::size_t kMostTerms = 4;

  struct Term {
    const Slope* slope;          // lasts as long as the run
    const std::int64_t* counts;  // by step: since the skip began, that step's included
  };

  SimTime start;
  std::span<const SimTime> ends;  // not empty
  Gauges last{};                  // of its last step
  Slope per_step;

  std::size_t size() const { return ends.size(); }
  std::span<const Term> terms() const { return {terms_.data(), term_count_}; }
  void ClearTerms() { term_count_ = 0; }
  // REQUIRES: `ends` is set.
  void AddTerm(const Slope& slope, const std::int64_t* counts) {
    assert(term_count_ < terms_.size());
    if (counts[size() - 1] > counts[0]) terms_[term_count_++] = {&slope, counts};
  }

  SimTime StartOf(std::size_t step) const { return step == 0 ? start : ends[step - 1]; }
  // The step that runs at `time`, or else the nearest.
  std::size_t StepAt(SimTime time) const {
    if (time < ends.front()) return 0;
    return std::upper_bound(ends.begin(), ends.end() - 1, time) - ends.begin();
  }

  // Calls visit(slope, count) for each slope, with what it counts after the first step.
  template <typename Visit>
  void ForEachSlope(Visit visit) const {
    visit(per_step, std::ssize(ends) - 1);
    for (const auto& [slope, counts] : terms()) visit(*slope, counts[size() - 1] - counts[0]);
  }
  // The gauges that may differ between its steps.
  GaugeSet Moved() const {
    GaugeSet moved = 0;
    ForEachSlope(
        [&](const Slope& slope, std::int64_t count) { moved |= count > 0 ? slope.moving() : 0; });
    return moved;
  }

  // One gauge, step by step.
  class Course {
   public:
    Course(const SkippedSteps& skip, std::size_t gauge)
        : last_step_(std::ssize(skip.ends) - 1), per_step_(skip.per_step.RateOf(gauge)) {
      first_ = skip.last[gauge] - last_step_ * per_step_;
      for (const auto& [slope, counts] : skip.terms()) {
        const std::int64_t rate = slope->RateOf(gauge);
        if (rate == 0) continue;
        first_ -= rate * counts[last_step_];
        parts_[part_count_++] = {rate, counts};
      }
    }

    std::int64_t At(std::size_t step) const {
      std::int64_t level = first_ + static_cast<std::int64_t>(step) * per_step_;
      for (std::size_t i = 0; i < part_count_; ++i)
        level += parts_[i].rate * parts_[i].counts[step];
      return level;
    }

    std::int64_t Peak() const {
      std::int64_t peak = At(0);
      if (part_count_ == 1) {
        const auto [rate, counts] = parts_[0];
        // Two steps at a time, since each maximum must wait for the one before.
        std::int64_t of_even = At(last_step_);
        for (std::int64_t step = 1, level = first_; step < last_step_; step += 2) {
          peak = std::max(peak, (level += per_step_) + rate * counts[step]);
          of_even = std::max(of_even, (level += per_step_) + rate * counts[step + 1]);
        }
        return std::max(peak, of_even);
      }
      for (std::int64_t step = 1; step <= last_step_; ++step) peak = std::max(peak, At(step));
      return peak;
    }

   private:
    struct Part {
      std::int64_t rate;
      const std::int64_t* counts;
    };

    std::int64_t last_step_;
    std::int64_t per_step_;
    std::int64_t first_;  // with nothing counted
    std::size_t part_count_ = 0;
    std::array<Part, kMostTerms> parts_;
  };

  Gauges At(std::size_t step) const {
    Gauges gauges = last;
    const auto take_back = [&](const Slope& slope, std::int64_t count) {
      for (const auto& [gauge, rate] : slope.changes()) gauges[gauge] -= rate * count;
    };
    take_back(per_step, static_cast<std::int64_t>(size() - 1 - step));
    for (const auto& [slope, counts] : terms())
      take_back(*slope, counts[size() - 1] - counts[step]);
    return gauges;
  }

  // A gauge is followed step by step only if it also rises, and all that it has lost would lift it
  // above its peak. REQUIRES: no peak is below `last`.
  void RaiseToPeaks(Gauges& peaks) const {
    Gauges bounds = last;
    GaugeSet doubtful = 0;
    GaugeSet rising = 0;
    ForEachSlope([&](const Slope& slope, std::int64_t count) {
      rising |= slope.rising();
      for (const auto& [gauge, rate] : slope.falls())
        doubtful |= (bounds[gauge] -= rate * count) > peaks[gauge] ? GaugeSet{1} << gauge : 0;
    });
    for (; doubtful != 0; doubtful &= doubtful - 1) {
      const int gauge = std::countr_zero(doubtful);
      const bool rises = (rising >> gauge & 1) != 0;
      peaks[gauge] = std::max(peaks[gauge], rises ? Course(*this, gauge).Peak() : bounds[gauge]);
    }
  }

  // Becomes the same as `other`, with its ends and counts in the given storage.
  void Assign(const SkippedSteps& other, std::vector<SimTime>& own_ends,
              std::vector<std::int64_t>& own_counts) {
    start = other.start;
    own_ends.assign(other.ends.begin(), other.ends.end());
    ends = own_ends;
    last = other.last;
    per_step.Assign(other.per_step);
    own_counts.resize(std::max(own_counts.size(), other.term_count_ * size()));
    std::int64_t* next = own_counts.data();
    term_count_ = 0;
    for (const auto& [slope, counts] : other.terms()) {
      terms_[term_count_++] = {slope, next};
      next = std::copy_n(counts, size(), next);
    }
  }

 private:
  std::size_t term_count_ = 0;
  std::array<Term, kMostTerms> terms_{};
};

}  // namespace kvsim::internal
