// Why prompt tokens missed the prefix cache. docs/causes.md defines the causes.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>

namespace kvsim {

// Each takes the tokens that the ones before it leave.
enum MissCause : std::uint8_t {
  kFirstSeen,
  kOtherReplica,
  kBlockRounding,
  kNotReady,
  kNotRetained,
  kEvicted,
};

inline constexpr std::array<std::string_view, 6> kMissCauseNames = {
    "first_seen", "other_replica", "block_rounding", "not_ready", "not_retained", "evicted"};
inline constexpr std::size_t kMissCauses = kMissCauseNames.size();

// Indexed by MissCause. With the hits on the GPU and the host, they add up to the prompt tokens of
// first admissions.
template <typename Number>
using Misses = std::array<Number, kMissCauses>;

}  // namespace kvsim
