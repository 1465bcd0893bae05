#pragma once

#include <algorithm>

#include "kvsim/paging.h"
#include "model/paging/specs.h"

namespace kvsim::internal {

// Counts a cache in the payloads and totals of `paging`, and returns its payload for one token or
// one sequence. A row that serves several tokens is charged to them evenly, rounded down; the rest
// counts as padding. The GPU holds one of every `tokens_per_slot` tokens.
inline Bytes AddPayload(const CacheSpec& spec, Tokens tokens_per_slot, Paging& paging) {
  const LayerCache& cache = *spec.cache;
  auto payload = std::ranges::find_if(paging.payloads, [&](const Payload& other) {
    return other.retention == cache.retention && other.window == cache.window;
  });
  if (payload == paging.payloads.end()) {
    payload = paging.payloads.insert(payload, {cache.retention, cache.window});
  }
  const Tokens tokens = spec.tokens_per_row * tokens_per_slot;
  payload->bytes += spec.row.payload / tokens;
  if (!cache.is_buffer()) {
    (spec.is_state() ? paging.state_bytes : paging.token_bytes) += spec.row.stored / tokens;
  }
  return spec.row.payload / tokens;
}

}  // namespace kvsim::internal
