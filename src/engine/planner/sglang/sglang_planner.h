#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "cache/eviction.h"
#include "cache/radix/radix_cache.h"
#include "engine/core/request_store.h"
#include "engine/planner/planner.h"
#include "engine/planner/sglang/host_copier.h"
#include "engine/planner/sglang/new_token_ratio.h"
#include "engine/planner/sglang/pool_reader.h"
#include "engine/planner/sglang/prefill_adder.h"
#include "engine/planner/sglang/running_batch.h"
#include "engine/planner/sglang/sglang_queue.h"
#include "engine/planner/sglang/sglang_request.h"
#include "policy/victim/table.h"

namespace kvsim::internal {

// SGLang's Scheduler. A step is a prefill if any prompt can be admitted, and else a decode round.
// Comments name the functions of SGLang 1.0.1 in square brackets.
class SglangPlanner : public Planner {
 public:
  SglangPlanner(const RankContext& rank, bool shares_prefixes);

  // Writes that planning has asked for start at the next turn.
  bool NeedsEmptyPlans() const final { return copier_.has_asked_writes(); }
  [[noreturn]] void FailStuck() override;
  FleetView::Overlap CachedPrefix(const Path& path, TokenCount prompt) final;
  const PrefixHistory& history() const final { return cache_.history(); }
  const RadixTree* tree() const final { return &cache_.tree(); }

  Blocks capacity() const final;
  Blocks available() const final;
  Blocks BlocksFor(Tokens length) const final { return CeilDiv(length, cache_.page_size()); }
  std::size_t waiting() const override { return queue_.size(); }
  std::vector<RequestView> Waiting(std::size_t most) const final {
    return requests_.ViewsOf(queue_.List(most), store_);
  }

 protected:
  bool Receive(RequestId id) override;
  void Enqueue(const RequestView& request) override;
  void Abort(RequestId id, Status status, Reason reason) override;
  void Schedule(StepPlan& plan) override;
  void UpdateFromOutput(StepPlan& plan) final;
  void PollTransfers() override;
  SimTime NextTransferEnd() const override { return copier_.next_end(); }
  SkipLimits LimitSkip() override;

  SglangRequest& RequestOf(RequestId id);
  void UpdateRunningBatch(StepPlan& plan);
  // Queues a request that has just lost its place in the batch.
  virtual void Requeue(SglangRequest& request);
  // The request has all its output, and slots that are filled for `committed` tokens.
  virtual void Finish(SglangRequest& request, TokenCount committed);
  void Dismiss(SglangRequest& request, Status status, Reason reason);
  void EraseIfDone(SglangRequest& request);
  // Counts a request that waits or is retracted for want of slots in the pool.
  void NoteShortage(const SglangRequest& request, PoolKind pool);
  bool has_own_rule() const { return has_own_rule_; }

  const SlotPools pools_;
  const std::optional<PriorityConfig> priority_;
  const std::unique_ptr<EvictionPolicy> eviction_;
  RequestStore<SglangRequest> store_;
  RadixCache cache_;
  RunningBatch batch_;
  SglangQueue queue_;
  std::int64_t last_row_ = 0;
  // No pass is made while this holds. It ends when a request leaves the batch.
  bool batch_is_full_ = false;

 private:
  void ReadCache(Lengths lengths, Gauges& gauges) const final {
    gauges[kWaiting] = static_cast<std::int64_t>(waiting());
    reader_.Read(lengths, gauges);
  }
  BlockCount BlocksOf(const ActiveRequest& request, TokenCount tokens) const final;
  ByteCount BytesOf(const ActiveRequest& request) const final {
    return cache_.BytesOf(AsSglang(request).holding);
  }
  BlockCount ParkedBlocks() const final;
  const Path* PathOf(RequestId id) const final;
  void BookSkip(SkippedSteps& skip) final;

  OutputCap MaxNewTokens(RequestId id) const;
  Reason WhyTooLong() const;
  std::int64_t UrgencyOf(RequestId id) const;
  bool IsQueueFull(RequestId id);

  void MergeLastPrefill();
  bool ShouldDeferPrefill();
  bool HasPassToMake() const;
  // The requests that take up a place under --max-running-requests.
  std::int64_t rows() const {
    return std::ssize(requests_.running()) + std::ssize(cache_.parked());
  }
  bool GetNewBatchPrefill(StepPlan& plan);
  void AdmitWaiting(StepPlan& plan);
  bool Offer(SglangRequest& request, const SglangQueue::Place& place);
  bool PreemptToSchedule(const SglangRequest& request, StepPlan& plan);
  void LaunchPrefill(StepPlan& plan);
  bool MixWithRunning(StepPlan& plan);
  void DismissTurnedAway();
  void RetractDecode(StepPlan& plan);
  std::vector<SglangRequest*> RetractionOrder() const;
  void Retract(SglangRequest& victim, RequestId needed_by, StepPlan& plan);
  void StopRunning(SglangRequest& request);
  bool IsAlone(std::size_t requests) const {
    return std::cmp_equal(rows(), requests) && copier_.is_quiet();
  }

  const bool has_own_rule_;  // else an admission policy decides what fits
  const bool mixes_chunks_;
  const VictimChoice& victim_;
  const TokenCount longest_prompt_;
  PrefillAdder adder_;
  NewTokenRatio ratio_;
  HostCopier copier_;
  PoolReader reader_;

  SglangRequest* chunked_ = nullptr;      // the prompt that the latest prefill left unfinished
  bool has_chunk_to_stash_ = false;       // that was the latest step
  std::vector<SglangRequest*> launched_;  // the others of that prefill
  std::vector<SglangRequest*> preempted_;
  std::vector<SglangRequest*> turned_away_;  // by a full queue, since the last turn
  std::int64_t first_row_ = 0;
  bool was_mixed_ = false;
  bool settles_by_earlier_rows_ = false;  // the step in flight began before a retraction
  std::int64_t prefill_deferrals_ = 0;
  SimTime last_settled_ = -1;
};

}  // namespace kvsim::internal
