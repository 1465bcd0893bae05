#pragma once

#include <cstdint>
#include <optional>
#include <span>

#include "base/count.h"
#include "cache/radix/radix_cache.h"
#include "engine/planner/sglang/running_batch.h"
#include "engine/planner/sglang/sglang_request.h"

namespace kvsim::internal {

// SGLang's rule of admission: what the pools have left, less what one pass has promised
// [PrefillBudget, SWAPrefillBudget]. Slots are taken only when the pass is over.
class PrefillBudget {
 public:
  // A waiting request whose hit on the GPU is locked.
  struct Need {
    const SglangRequest& request;
    const RadixMatch& match;
    TokenCount uncached;  // on neither side
    TokenCount host_window_tokens;
  };
  // A chunk that has been admitted in this pass.
  struct Chunk {
    SglangRequest* request;
    TokenCount begin;
    TokenCount end;
    TokenCount loaded;  // of its hit, from the host

    TokenCount rest() const { return request->num_tokens - end; }
  };

  // Running requests count for `ratio` of what they may still generate, or with `ignores_eos` for
  // all of it. `decodes` are those that the step will also hold.
  PrefillBudget(RadixCache& cache, const RunningBatch& batch, double ratio, bool ignores_eos,
                TokenCount decodes);

  // The pool that has nothing left, if any.
  std::optional<PoolKind> Exhausted() const;
  // The pool in which the request does not fit. If it could never have a whole chunk's window
  // slots, `chunk_limit` is lowered instead.
  std::optional<PoolKind> Check(const Need& need, std::span<const Chunk> admitted,
                                std::optional<TokenCount>& chunk_limit) const;
  // The most that an unfinished prompt may compute; none if it is 0 or less.
  TokenCount RoomForChunk() const;
  // Charges for a chunk. With `commits_rest`, also for what is left of its request.
  void Reserve(const Chunk& chunk, std::optional<TokenCount> chunk_limit, bool commits_rest);

  double remaining() const { return static_cast<double>(Available(kFullPool)) - promised_; }
  double ExpectedOutput(const SglangRequest& running) const {
    return static_cast<double>(running.CountedOutputAfter(batch_.Generated(running))) * ratio_;
  }
  void Release(const SglangRequest& running) { promised_ -= ExpectedOutput(running); }

 private:
  std::int64_t Available(PoolKind pool) const { return cache_.slots(pool).available(); }
  TokenCount Paged(TokenCount tokens) const { return PagedSlots(tokens, cache_.page_size()); }
  TokenCount remaining_window() const { return Available(kWindowPool) - promised_window_; }
  TokenCount WindowSlots(TokenCount uncached, TokenCount output,
                         std::optional<TokenCount> chunk_limit) const;
  bool FitsAtPeak(const Need& need, std::span<const Chunk> admitted) const;

  RadixCache& cache_;
  const RunningBatch& batch_;
  const double ratio_;
  const bool ignores_eos_;
  double promised_ = 0;  // to prompts and outputs
  TokenCount promised_now_;
  TokenCount promised_window_;
};

}  // namespace kvsim::internal
