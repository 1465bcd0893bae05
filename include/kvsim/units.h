// The quantities that kvsim counts. All are integers, so results are exact and repeatable.
#pragma once

#include <cstdint>
#include <limits>

namespace kvsim {

using Tokens = std::int64_t;
using Blocks = std::int64_t;
using Bytes = std::int64_t;
using Nanos = std::int64_t;

// A request's place in its trace, from 0.
using RequestId = std::int32_t;

inline constexpr Nanos kMillisecond = 1'000'000;
inline constexpr Nanos kSecond = 1'000 * kMillisecond;
inline constexpr Bytes kGiB = Bytes{1} << 30;

// Later, or larger, than anything in a run.
inline constexpr std::int64_t kNever = std::numeric_limits<std::int64_t>::max();

// Limits on input. Within them no sum or product in a run overflows.
inline constexpr Tokens kMaxTokens = 100'000'000;       // of one prompt, output or block
inline constexpr Nanos kMaxTime = Nanos{1} << 61;       // 73 years
inline constexpr Bytes kMaxPoolBytes = Bytes{1} << 56;  // 64 PiB

// REQUIRES: amount >= 0 and unit > 0.
constexpr std::int64_t CeilDiv(std::int64_t amount, std::int64_t unit) {
  return (amount + unit - 1) / unit;
}
constexpr std::int64_t RoundUp(std::int64_t amount, std::int64_t unit) {
  return CeilDiv(amount, unit) * unit;
}
constexpr std::int64_t RoundDown(std::int64_t amount, std::int64_t unit) {
  return amount / unit * unit;
}

}  // namespace kvsim
