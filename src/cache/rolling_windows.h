#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "base/count.h"
#include "cache/kind_rules.h"

namespace kvsim::internal {

// A sliding table *rolls* when it drops a block without a hash and takes another in the same round.
// That leaves the pool as it was, so tables that do nothing else are not visited. They are counted
// here, by the round in which they next roll.
class RollingWindows {
 public:
  explicit RollingWindows(std::span<const KindRules> kinds);

  // Whether the kind's tables are worth counting.
  bool Covers(std::size_t kind) const { return !wheels_[kind].by_phase.empty(); }
  bool covers_any() const;
  bool empty() const { return tables_ == 0; }

  // Adds (+1) or takes out (-1) a request that has `computed` tokens before the coming round.
  void Count(std::size_t kind, TokenCount computed, int sign);
  // The requests whose tables of the kind roll in the coming round.
  std::int64_t Due(std::size_t kind) const {
    return Covers(kind) ? wheels_[kind].by_phase[wheels_[kind].phase] : 0;
  }
  // The rounds before the next in which any does.
  std::int64_t QuietRounds() const;
  void Advance(std::int64_t rounds);

 private:
  struct Wheel {
    std::vector<std::int64_t> by_phase;  // one for each token of a block
    std::size_t phase = 0;
  };

  std::vector<Wheel> wheels_;  // by kind
  std::int64_t tables_ = 0;
};

}  // namespace kvsim::internal
