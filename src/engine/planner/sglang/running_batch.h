#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "cache/radix/radix_cache.h"
#include "engine/core/request_table.h"
#include "engine/core/run_context.h"
#include "engine/core/sampler.h"
#include "engine/core/step_plan.h"
#include "engine/fast_forward/steady_decoders.h"
#include "engine/planner/sglang/sglang_request.h"

namespace kvsim::internal {

// The requests that decode [ScheduleBatch], and the slots that a round of them takes.
//
// Most are fast-forwarded. Their pages are then only counted, and one is visited only in a round
// in which it gives window slots back.
class RunningBatch {
 public:
  RunningBatch(const RankContext& rank, RequestTable& requests, SteadyDecoders& decoders,
               const Sampler& sampler, RadixCache& cache);

  // By row.
  std::span<SglangRequest* const> requests() const { return batch_; }
  std::int64_t size() const { return std::ssize(batch_); }
  bool empty() const { return batch_.empty(); }
  // These two are up to date for a fast-forwarded request too.
  TokenCount Generated(const SglangRequest& request) const {
    const SteadyState& steady = request.steady;
    return request.generated() + (steady.active ? decoders_.settled_rounds() - steady.settled : 0);
  }
  TokenCount Computed(const SglangRequest& request) const {
    const SteadyState& steady = request.steady;
    return request.computed + (steady.active ? decoders_.rounds() - steady.planned : 0);
  }

  void Add(SglangRequest& request);
  // Also stops fast-forwarding it. Returns whether it was in the batch.
  bool Remove(SglangRequest& request);
  // Their rows have changed.
  void Sort();

  // Begins a round. Takes out the requests that the open step brings to their caps, and returns
  // whether there were any [_reqs_finishing_inflight].
  bool BeginRound();
  // Evicts for the round, and returns whether it fits [check_decode_mem]. If it does not, no
  // request is fast-forwarded any more.
  bool CheckDecodeMemory();
  // Takes the round's slots, and puts it in the plan [prepare_for_decode].
  void PrepareForDecode(StepPlan& plan);

  // Tells the cache of the decoding that has settled, or passes over it.
  void TrackStates(SglangRequest& request, bool saves = true);
  // Call it when a step that gave the request output has settled.
  void TryFastForward(SglangRequest& request);

  // Observers are told of stepped requests at each plan, and of any other's slots by this.
  void NoteHolding(SglangRequest& request) const {
    if (requests_.observes_blocks()) requests_.NoteBytes(request, cache_.BytesOf(request.holding));
  }
  // The pages that steady requests can take before a round would evict; below 0 if the next would.
  std::int64_t PagesBeforeEviction() const;

 private:
  void StopFastForward(SglangRequest& request);
  void StopAllFastForward();
  template <typename Visit>
  void ForEachTurn(Visit visit);
  TokenCount LengthToHold(const SglangRequest& request) const;
  SteadyDecoders::NextVisit NextVisitOf(const SglangRequest& request, bool counted) const;

  RequestTable& requests_;
  SteadyDecoders& decoders_;
  const Sampler& sampler_;
  RadixCache& cache_;
  const Paging& paging_;
  TokenCount draft_slots_;
  const bool fast_forwards_;
  std::vector<SglangRequest*> batch_;
  std::vector<SglangRequest*> visited_;  // in this round, and still fast-forwarded
  std::vector<SglangRequest*> finishing_;
};

}  // namespace kvsim::internal
