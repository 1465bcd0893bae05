#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include "cache/kv_cache.h"
#include "engine/scheduler/sequence.h"

namespace kvsim::internal {

// Steady decoders. Each gains one token in every decode round, so it is left alone and counts only
// in running sums. It is visited when it must take or drop a block, and is woken for any round in
// which something else happens to it. Where only one kind of table grows and none drops, the order
// of takes cannot matter, and they are just counted by round modulo the block size.
class Sleepers {
 public:
  Sleepers(KvCache& cache, const Paging& paging, int depth);

  std::int64_t count() const { return count_; }
  Lengths lengths() const { return lengths_; }
  Lengths growth() const { return {count_, logical_per_step_}; }  // in each round
  std::int64_t round() const { return round_; }
  // No sleeper was admitted later than this.
  std::int64_t newest_admission() const { return newest_admission_; }

  // Puts it to sleep if it will be steady for a round or more.
  // REQUIRES: the step just planned, of `tokens` for it, delivers a token to it.
  bool TryAdd(Sequence& sequence, Tokens tokens);
  // Brings it up to date, as it would be before this round's planning. Returns whether it was in
  // a step that is still open.
  bool Wake(Sequence& sequence);
  // What it would be if it were awake.
  Progress ProgressOf(const Sequence& sequence) const;
  // The blocks that were taken for it and that its table does not show yet.
  Blocks Unclaimed(const Sequence& sequence, Tokens tokens) const;

  bool HasDue() const { return wheel_[round_ % kWheelSize] != nullptr; }
  // Removes one that must be visited or woken in this round; null when none is left.
  Sequence* PopDue();
  bool MustWake(const Sequence& sequence) const { return sequence.sleep.until == round_; }
  // Drops and takes its blocks for this round. Returns false if the pool has none for it.
  [[nodiscard]] bool Visit(Sequence& sequence);

  // The counted sleepers that cross a block boundary in this round.
  Position takes() const { return takes_by_phase_[phase_]; }
  bool IsTaking(const Sequence& sequence) const {
    return sequence.sleep.counted && sequence.sleep.phase == phase_;
  }

  void EndRounds(std::int64_t rounds) {
    lengths_.computed += rounds * count_;
    lengths_.logical += rounds * logical_per_step_;
    round_ += rounds;
    phase_ += rounds;
    if (phase_ >= period_) phase_ = phase_ < 2 * period_ ? phase_ - period_ : phase_ % period_;
  }

  // Looks at the coming rounds without running them.
  class Forecast {
   public:
    explicit Forecast(const Sleepers& sleepers)
        : wheel_(sleepers.wheel_),
          takes_(sleepers.takes_by_phase_),
          round_(sleepers.round_),
          phase_(sleepers.phase_) {}

    bool HasDue() const { return wheel_[round_ % kWheelSize] != nullptr; }
    Position takes() const { return takes_[phase_]; }
    void Next() {
      ++round_;
      if (++phase_ == takes_.size()) phase_ = 0;
    }

   private:
    std::span<Sequence* const> wheel_;
    std::span<const Position> takes_;
    std::int64_t round_;
    std::size_t phase_;
  };

 private:
  static constexpr std::uint64_t kWheelSize = 2048;
  static constexpr Tokens kLongestPeriod = 1 << 16;

  Tokens ComputedNow(const Sequence& sequence) const {
    return sequence.computed + round_ - sequence.sleep.since;
  }
  void Schedule(Sequence& sequence, std::int64_t earliest);

  KvCache& cache_;
  const Paging& paging_;
  Tokens lag_;  // of settled tokens behind computed ones, when a step is planned
  bool drops_ = false;
  bool counts_takes_;
  std::int64_t period_;
  std::vector<Position> takes_by_phase_;

  std::int64_t round_ = 0;
  std::int64_t phase_ = 0;
  std::int64_t count_ = 0;
  Lengths lengths_;
  Bytes logical_per_step_ = 0;
  std::int64_t newest_admission_ = 0;
  std::array<Sequence*, kWheelSize> wheel_{};
};

}  // namespace kvsim::internal
