#pragma once

#include <algorithm>
#include <cstdint>

#include "cache/kv_cache.h"
#include "engine/core/paged_request.h"
#include "engine/core/run_context.h"
#include "engine/metering/gauges.h"
#include "kvsim/admission.h"

namespace kvsim::internal {

// A rank's paged cache in terms of requests, as vLLM's KVCacheManager is: which of a request's
// token counts each rule of the cache goes by.
class KvManager {
 public:
  explicit KvManager(const RankContext& rank);

  KvCache& cache() { return cache_; }
  const KvCache& cache() const { return cache_; }
  BlockCount available() const { return cache_.pool().available(); }
  void Read(Lengths lengths, Gauges& gauges) const {
    ReadCacheGauges(cache_.counters(), lengths, cache_.counts(), cache_.rates(), gauges);
  }

  // As EngineView::BlocksFor.
  BlockCount MostBlocks(TokenCount length) const;

  // --- Waiting requests

  // The request's hit. A blocked head of the queue keeps its look-up while that is current.
  // If it `may_be_uneven`, groups whose own hits are shorter do not shorten it.
  // [get_computed_blocks, get_computed_blocks_for_connector]
  const PrefixMatch& Lookup(const PagedRequest& request, bool may_be_uneven = false);
  const PrefixMatch& match() const { return match_; }
  // Adds a connector's junction to the latest look-up. [shared_prefix_boundary]
  void SetOffloadedJunction(TokenCount tokens) { match_.set_offloaded_junction(tokens); }
  bool IsLookupCurrent() const {
    return looked_up_ != nullptr && match_.IsCurrent(cache_.pool(), looked_up_->tables.path);
  }
  // Whether evicting the extent could change the latest look-up.
  bool IsLookedUp(const Extent& extent) const {
    return looked_up_ != nullptr && looked_up_->tables.path.Contains(extent.list->chain);
  }
  void ForgetLookup(const PagedRequest& request) {
    if (looked_up_ == &request) looked_up_ = nullptr;
  }

  // These take the request's hit from its load, or else from the latest look-up.
  TokenCount HitOf(const PagedRequest& request) const {
    // The last token is computed again, to sample from it.
    return request.is_loading() ? std::min(request.load.tokens, request.num_tokens - 1)
                                : TokenCount(match_.tokens());
  }
  // Whether it ends in a state that this same plan has yet to compute.
  bool HitsUnwrittenState(const PagedRequest& request) const;
  // Fills in the blocks that the candidate needs for its hit and chunk.
  void CountNeeds(const PagedRequest& request, Candidate& candidate) const;
  // Attaches to the hit for a first `chunk`, and takes `blocks` new ones ahead.
  // REQUIRES: they are available.
  void Start(PagedRequest& request, TokenCount chunk, BlockCount blocks);

  // The same two for loading up to `tokens`. StartLoad returns the blocks to be filled.
  void CountLoadNeeds(const PagedRequest& request, TokenCount tokens, Candidate& candidate) const;
  BlockCount StartLoad(PagedRequest& request, TokenCount tokens);
  // Caches what it has loaded. [_update_waiting_for_remote_kv]
  void CacheLoaded(PagedRequest& request) { Cache(request, request.load.tokens); }
  // The blocks that its tables lack for all that it knows, and for a first step with drafts.
  // [_request_remaining_blocks]
  BlockCount Remainder(const PagedRequest& request) const {
    return cache_.ShortfallCapped(request.tables, request.num_tokens, draft_step_);
  }
  // The most blocks that one such step takes. [_spec_decode_step_blocks]
  BlockCount DraftStepBlocks() const;

  // --- Running requests

  // Lets go of what its settled tokens have left behind, and makes room for `tokens` more. Returns
  // false if the pool has too few blocks. [allocate_slots]
  [[nodiscard]] bool Allocate(PagedRequest& request, TokenCount tokens) {
    cache_.Drop(request.tables, request.settled());
    return Grow(request, tokens);
  }
  // The same for a first chunk. vLLM lets go before it attaches a hit, so a state that was hit is
  // not yet noted as the one to resume from.
  [[nodiscard]] bool Grow(PagedRequest& request, TokenCount tokens) {
    return cache_.Grow(request.tables, request.computed + tokens);
  }
  // Blocks can be hit once their step is planned, or under CacheStyle::kComputed once it has
  // settled. Drafts never count. [cache_blocks]
  void CachePlanned(PagedRequest& request) {
    if (caches_planned_)
      Cache(request, std::min(request.computed + request.planned, request.num_tokens));
  }
  void CacheSettled(PagedRequest& request) { Cache(request, request.settled()); }

  // Caches what a later turn could resume from, and releases all that it holds. [free]
  void Free(PagedRequest& request) {
    if (!request.is_loading()) Retire(request);
    request.load = {};
    cache_.Release(request.tables, request.ended ? Leaving::kForGood : Leaving::kForNow);
  }
  void Retire(PagedRequest& request) {
    cache_.Retire(request.tables, request.settled(), request.num_tokens, request.finished());
  }

 private:
  void Cache(PagedRequest& request, TokenCount tokens) {
    cache_.CacheBlocks(request.tables, tokens, request.num_tokens);
  }

  KvCache cache_;
  const EngineConfig& config_;
  const bool caches_planned_;
  TokenCount draft_step_;  // the slots that a step with drafts may need; 0 without speculation
  PrefixMatch match_;
  const PagedRequest* looked_up_ = nullptr;
  TokenCount looked_up_tokens_;
  bool looked_up_unevenly_ = false;
};

}  // namespace kvsim::internal
