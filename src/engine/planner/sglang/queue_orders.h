// SGLang's queue orders that depend on the prefix cache [schedule_policies/].
#pragma once

#include <cstdint>
#include <span>

#include "base/count.h"
#include "cache/radix/radix_cache.h"
#include "engine/planner/sglang/sglang_request.h"

namespace kvsim::internal {

// A waiting request. `request` is null until something has needed its tokens.
struct Waiter {
  RequestId id = 0;
  std::int64_t joined = 0;
  TokenCount prefilled_before;  // by the engine, when it joined
  SglangRequest* request = nullptr;

  // From its latest look-up for ranking.
  const RadixNode* hit_node = nullptr;
  TokenCount hit;
  bool follows = false;  // another is about to compute its first tokens, so it goes last

  TokenCount prefill_work() const { return request->num_tokens - hit; }
};

// Each takes a line whose requests have been looked up. `prefilled` counts the engine's tokens.
void OrderByLongestPrefix(std::span<Waiter> line, TokenCount prefilled);
void OrderByTreeWeight(std::span<Waiter> line, TokenCount prefilled);
void OrderByResponseRatio(std::span<Waiter> line, TokenCount prefilled);
void OrderByShortestPrefill(std::span<Waiter> line, TokenCount prefilled);

// Whether serving `line` as it stands would evict long prefixes that its requests share, from a
// pool of `capacity` tokens [competition_opportunity].
bool ThreatensSharedPrefixes(std::span<const Waiter> line, TokenCount capacity);

}  // namespace kvsim::internal
