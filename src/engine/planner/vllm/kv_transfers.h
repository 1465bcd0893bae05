#pragma once

#include <algorithm>
#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "engine/core/paged_request.h"
#include "engine/core/request_store.h"
#include "engine/core/request_table.h"
#include "engine/core/waiting_queue.h"
#include "engine/planner/vllm/kv_manager.h"
#include "engine/transfer/kv_connector.h"

namespace kvsim::internal {

// A rank's connectors, and the requests that hold blocks for them without running: those that load,
// and those that have ended while a transfer or an open step still needs their blocks. With no
// connector it does nothing, and a request that ends is released at once.
class KvTransfers {
 public:
  struct Offer {
    TokenCount tokens;                 // where the load would end
    KvConnector* connector = nullptr;  // null if none extends the hit
  };

  KvTransfers(const RankContext& rank, RequestTable& requests, RequestStore<PagedRequest>& store,
              KvManager& kv, const OpenPlans& plans, const QueueOrder& order, Activity& activity);

  BlockCount parked_blocks() const { return parked_blocks_; }
  // Whether time alone will end a load, or release blocks.
  bool IsAnyUnderWay() const { return ended_holders_ > 0 || next_end() != kNever; }

  // --- Loads

  // They come before all that wait. [kv_holding_waiting]
  WaitingQueue& loading() { return loading_; }
  const WaitingQueue& loading() const { return loading_; }
  // How many of those have all their blocks by `now`.
  std::int64_t LoadedBy(SimTime now) const {
    return std::ranges::upper_bound(load_ends_, now) - load_ends_.begin();
  }
  // Looks the request up on the GPU, and then asks each connector. Nothing if it must ask again in
  // a later step. [get_num_new_matched_tokens]
  std::optional<Offer> Lookup(PagedRequest& request);
  // A load cannot be preempted, so it leaves this room for every prompt that is under way.
  // [_inflight_prefill_reserved_blocks]
  BlockCount SetAside();
  void BeginLoad(PagedRequest& request, const Offer& offer, StepPlan& plan);
  // Releases the blocks of a loading request, which the caller takes out of the queue.
  void CancelLoad(PagedRequest& request);

  // --- Running requests

  // It starts with `chunk` tokens.
  void OnAdmit(PagedRequest& request, TokenCount chunk, SimTime start);
  // A load could overwrite blocks that an open step still uses. [_request_blocks_can_be_freed]
  bool CanFree(const ActiveRequest& request) const {
    return !loads_ ||
           (request.steady.active ? OpenSteps(/*only_rounds=*/true) : request.open_steps) == 0;
  }
  void OnPreempt(PagedRequest& request);
  // For a request that has just ended, and `has_blocks`. It keeps them if it `goes_on` to a decode
  // rank. Erases it from the store if nothing refers to it. [_free_request]
  void OnEnd(PagedRequest& request, bool has_blocks, bool goes_on, SimTime now);
  // Erases an ended request if nothing refers to it any more.
  void EraseIfDone(PagedRequest& request) {
    if (request.open_steps == 0 && !request.keeps_blocks) store_.Erase(request);
  }

  // --- The clock

  void Poll(SimTime now) {
    if (!connectors_.empty()) PollConnectors(now);
  }
  void EndPlan(const StepPlan& plan) {
    connectors_.empty() ? kv_.cache().EndPlan(/*steps=*/0) : EndConnectedPlan(plan);
  }
  // Before and after the requests of a step settle.
  void BeginSettle(const StepPlan& plan) {
    if (loads_ && plan.has_work()) DrainDeferredFrees();
  }
  void EndSettle();

  SimTime next_end() const;
  bool needs_plans() const { return std::ranges::any_of(connectors_, &KvConnector::needs_plans); }
  bool IsQuiet() const {
    return deferred_.empty() && std::ranges::all_of(connectors_, &KvConnector::IsQuiet);
  }
  void Read(Gauges& gauges) const {
    for (const auto& connector : connectors_) connector->Read(gauges);
  }
  TokenCount Advertised(const Path& path, TokenCount hit, TokenCount prompt);

 private:
  // The blocks of an ended request that an open step still uses. [deferred_frees]
  struct DeferredFree {
    PagedRequest* request;
    std::int64_t steps_left;
  };

  // For observers: the checkpoints that the cache keeps for a request until a step has settled.
  struct KeptCheckpoints {
    RequestId id;
    BlockCount blocks;
    std::int64_t steps_left;
  };

  void PollConnectors(SimTime now);
  void EndConnectedPlan(const StepPlan& plan);
  void DrainDeferredFrees();
  void NoteCheckpoints(const StepPlan& plan, std::int64_t steps);
  std::int64_t OpenSteps(bool only_rounds) const;
  void CountLoad(PagedRequest& request);
  void UncountLoad(const PagedRequest& request);
  void Abandon(PagedRequest& request);
  void NoteParked(PagedRequest& request, bool is_parked);
  void Release(PagedRequest& request, GroupOrder order);

  RequestTable& requests_;
  RequestStore<PagedRequest>& store_;
  KvManager& kv_;
  const OpenPlans& plans_;
  std::vector<std::unique_ptr<KvConnector>> connectors_;
  bool loads_;  // some connector does
  bool fills_uneven_hits_;
  WaitingQueue loading_;
  std::deque<SimTime> load_ends_;  // of those, in order
  BlockCount load_remainders_;     // and their sum
  std::deque<DeferredFree> deferred_;
  std::deque<PagedRequest*> abandoned_;  // ended while loading; by when their loads end
  std::deque<KeptCheckpoints> checkpoints_;
  std::vector<RequestId> sent_;
  BlockCount parked_blocks_;
  std::int64_t ended_holders_ = 0;  // requests that have ended, and keep their blocks
};

}  // namespace kvsim::internal
