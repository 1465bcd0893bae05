#include "cache/rolling_windows.h"

#include <algorithm>

namespace kvsim::internal {

RollingWindows::RollingWindows(std::span<const KindRules> kinds) {
  // Larger blocks need few visits anyway.
  constexpr Tokens kLargestRolled = 256;
  for (const KindRules& kind : kinds) {
    // Nothing is saved if a full table is visited as often. States keep thresholds of their own.
    const auto is_in_the_way = [&](const KindRules& other) {
      return other.is_state() ||
             (other.retention == Retention::kFull && other.block_size <= kind.block_size);
    };
    const bool covers = kind.retention == Retention::kSliding &&
                        kind.block_size <= kLargestRolled &&
                        std::ranges::none_of(kinds, is_in_the_way);
    wheels_.push_back({std::vector<std::int64_t>(covers ? kind.block_size : 0)});
  }
}

bool RollingWindows::covers_any() const {
  return std::ranges::any_of(wheels_, [](const Wheel& wheel) { return !wheel.by_phase.empty(); });
}

void RollingWindows::Count(std::size_t kind, TokenCount computed, int sign) {
  Wheel& wheel = wheels_[kind];
  const std::int64_t period = std::ssize(wheel.by_phase);
  const std::int64_t ahead = RoundUp(computed, period) - computed;
  wheel.by_phase[(wheel.phase + ahead) % period] += sign;
  tables_ += sign;
}

std::int64_t RollingWindows::QuietRounds() const {
  std::int64_t quiet = kNever;
  if (empty()) return quiet;
  for (const Wheel& wheel : wheels_) {
    std::size_t phase = wheel.phase;
    for (std::int64_t ahead = 0; ahead < std::min(quiet, std::ssize(wheel.by_phase)); ++ahead) {
      if (wheel.by_phase[phase] > 0) quiet = ahead;
      if (++phase == wheel.by_phase.size()) phase = 0;
    }
  }
  return quiet;
}

void RollingWindows::Advance(std::int64_t rounds) {
  for (Wheel& wheel : wheels_) {
    if (!wheel.by_phase.empty()) wheel.phase = (wheel.phase + rounds) % wheel.by_phase.size();
  }
}

}  // namespace kvsim::internal
