#pragma once

#include <cstddef>
#include <cstdint>

#include "cache/usage_counters.h"
#include "engine/core/progress.h"

namespace kvsim::internal {

struct ActiveRequest;

// The state of a request that SteadyDecoders has taken over. Its Progress is then out of date.
struct SteadyState {
  bool active = false;
  // The decode rounds that its Progress takes into account.
  std::int64_t planned = 0;
  std::int64_t settled = 0;
  std::int64_t leaves_at = 0;  // the round in which the planner must have it back
  // If its blocks are only counted: the computed tokens past which it takes its next, and past
  // which a token reaches the next that it has taken for drafts.
  bool is_counted = false;
  bool fills = false;
  TokenCount room;
  TokenCount reached;
  std::size_t place = 0;  // in RoundCounts, of the rounds in which it takes one without drafts
  // Its share of the ledger's sums is at_zero + computed x per_token, up to linear_until tokens.
  Lengths at_zero;
  Lengths per_token;
  TokenCount linear_until;
  // Its place in the timing wheel.
  ActiveRequest* next_due = nullptr;
  ActiveRequest** link = nullptr;
};

// A request on one rank, from when it is first considered for admission. A planner derives from it
// to add what the request holds in its cache.
struct ActiveRequest : Progress {
  RequestId id = 0;
  TokenCount max_tokens;  // the cap on its output that policies see
  // It has been refused, and only takes up a place in a step. Nothing is recorded of that.
  bool is_placeholder = false;
  bool running = false;
  bool ended = false;          // it lives on while it is in an open step or holds blocks
  std::int64_t admission = 0;  // counts the rank's admissions
  TokenCount planned;          // in the step now being planned
  TokenCount computed_once;    // the most that it has lost to a preemption
  SimTime preempted_at;
  SimTime delivered_at = kNever;  // as GapMeter keeps it
  ByteCount observed_bytes;       // as observers last heard
  std::size_t stepped_index = 0;  // in RequestTable::stepped
  SteadyState steady;
};

inline constexpr auto kAdmissionOrder = [](const ActiveRequest* a, const ActiveRequest* b) {
  return a->admission < b->admission;
};

}  // namespace kvsim::internal
