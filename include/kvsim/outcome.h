#pragma once

#include <cstdint>
#include <string_view>

#include "kvsim/misses.h"
#include "kvsim/units.h"

namespace kvsim {

enum class Status : std::uint8_t { kFinished, kTruncated, kRejected, kTimedOut };

// Why a request did not finish whole.
enum class Reason : std::uint8_t {
  kNone,
  kMaxModelLen,  // longer than --max-model-len
  kPool,         // longer than the pool can hold
  kMaxTokens,    // longer than the client's cap
  kPolicy,       // shed by the admission policy
  kTimeout,
};

std::string_view Name(Status status);  // "finished", "truncated", "rejected", "timed_out"
std::string_view Name(Reason reason);  // "", "max_model_len", "pool", "max_tokens", ...

// What became of one request. Times are from the first arrival; kNever if it did not happen.
struct Outcome {
  Nanos arrival = 0;  // when it was sent
  Nanos first_scheduled = kNever;
  Nanos first_token = kNever;
  Nanos finish = kNever;  // its last token; kNever if rejected or timed out
  Nanos stalled = 0;      // time spent preempted
  std::int32_t output_tokens = 0;
  std::int32_t hit_tokens = 0;  // on the GPU, at first admission
  std::int32_t host_hit_tokens = 0;
  std::int32_t preemptions = 0;
  std::int16_t replica = 0;  // the last that had it; each data-parallel rank counts as one
  Status status = Status::kRejected;
  Reason reason = Reason::kNone;
  Misses<std::int32_t> misses{};         // the rest of its prompt, at first admission
  std::int16_t prefill_replica = -1;     // that handed it on to `replica`, if one did
  std::int16_t prefill_preemptions = 0;  // those of `preemptions` that came before that
};

}  // namespace kvsim
