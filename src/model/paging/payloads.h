#pragma once

#include <algorithm>

#include "kvsim/paging.h"
#include "model/paging/specs.h"

namespace kvsim::internal {

// Adds it if there is none yet.
inline Payload& PayloadOf(Retention retention, Tokens window, Paging& paging) {
  const auto found = std::ranges::find_if(paging.payloads, [&](const Payload& other) {
    return other.retention == retention && other.window == window;
  });
  return found != paging.payloads.end() ? *found
                                        : paging.payloads.emplace_back(Payload{retention, window});
}

// Counts a cache in the payloads and totals of `paging`, and returns its payload for one token or
// one sequence. A row that serves several tokens is charged to them evenly, rounded down; the rest
// counts as padding. The GPU holds one of every `tokens_per_slot` tokens.
inline Bytes AddPayload(const CacheSpec& spec, Tokens tokens_per_slot, Paging& paging) {
  const LayerCache& cache = *spec.cache;
  const Tokens tokens = spec.tokens_per_row * tokens_per_slot;
  PayloadOf(cache.retention, cache.window, paging).bytes += spec.row.payload / tokens;
  if (!cache.is_buffer()) {
    (spec.is_state() ? paging.state_bytes : paging.token_bytes) += spec.row.stored / tokens;
  }
  return spec.row.payload / tokens;
}

}  // namespace kvsim::internal
