#pragma once

#include <algorithm>
#include <cstdint>

#include "base/count.h"
#include "cache/radix/radix_cache.h"
#include "cache/radix/token_path.h"
#include "engine/core/active_request.h"

namespace kvsim::internal {

// What SGLang's Req has besides a request's progress.
struct SglangRequest : ActiveRequest {
  // No estimate of an output counts more than this.
  static constexpr TokenCount kMostOutputCounted = 4096;

  TokenPath path;
  RadixHolding holding;
  TokenCount max_new_tokens;     // its max_tokens, but 0 where the pool leaves none
  std::int64_t urgency = 0;      // its priority, signed so that the lowest goes first
  std::int64_t joined = 0;       // counts entries into the waiting queue
  TokenCount last_hit;           // on the GPU, at its latest look-up
  TokenCount seen_tokens;        // its length when last offered or cached, and 0 before that
  TokenCount extend_end;         // of its latest chunk
  TokenCount tracked_to;         // the decoding that the cache has been told of
  std::int64_t row = 0;          // orders the requests of a batch
  std::int64_t earlier_row = 0;  // before a retraction sorted the batch
  std::int64_t chunks = 0;       // since it was admitted
  bool in_batch = false;         // among those that decode
  bool has_priority = false;
  bool was_short = false;  // it has counted as a shortage of some pool

  TokenCount counted_output() const { return std::min(max_new_tokens, kMostOutputCounted); }
  TokenCount CountedOutputAfter(TokenCount tokens) const {
    return std::clamp<TokenCount>(max_new_tokens - tokens, 0, kMostOutputCounted);
  }
  RadixCache::Sequence sequence() { return {path, prompt, holding}; }
};

inline SglangRequest& AsSglang(ActiveRequest& request) {
  return static_cast<SglangRequest&>(request);
}
inline const SglangRequest& AsSglang(const ActiveRequest& request) {
  return static_cast<const SglangRequest&>(request);
}

}  // namespace kvsim::internal
