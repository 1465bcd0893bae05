#include "engine/planner/vllm/kv_transfers.h"

namespace kvsim::internal {

KvTransfers::KvTransfers(const RankContext& rank, RequestTable& requests,
                         RequestStore<PagedRequest>& store, KvManager& kv, const OpenPlans& plans,
                         const QueueOrder& order, Activity& activity)
    : requests_(requests),
      store_(store),
      kv_(kv),
      plans_(plans),
      connectors_(MakeConnectors(rank, kv.cache(), activity)),
      loads_(std::ranges::any_of(connectors_, &KvConnector::loads)),
      fills_uneven_hits_(!connectors_.empty() && rank.config.cache.paging.state_bytes > 0 &&
                         std::ranges::all_of(connectors_, &KvConnector::fills_uneven_hits)),
      loading_(Unarranged(order)) {}

std::optional<KvTransfers::Offer> KvTransfers::Lookup(PagedRequest& request) {
  const TokenCount hit = kv_.Lookup(request, fills_uneven_hits_).tokens();
  for (const auto& connector : connectors_) {
    if (!request.may_load) break;
    const std::optional<TokenCount> tokens = connector->Lookup(request, hit);
    if (!tokens) return std::nullopt;
    kv_.SetOffloadedJunction(connector->junction());
    if (*tokens > hit) return Offer{*tokens, connector.get()};
  }
  if (!kv_.match().is_even()) kv_.Lookup(request);
  return Offer{};
}

BlockCount KvTransfers::SetAside() {
  // With nobody to wait for, vLLM would hang over room that is only set aside.
  if (requests_.running().empty() && parked_blocks_ == 0 && loading_.empty()) return 0;
  BlockCount blocks = kv_.DraftStepBlocks() + load_remainders_;
  for (const ActiveRequest* request : requests_.stepped()) {
    if (request->in_prefill && Paged(*request).is_owed_blocks)
      blocks += kv_.Remainder(Paged(*request));
  }
  return blocks;
}

void KvTransfers::CountLoad(PagedRequest& request) {
  request.load.remainder = kv_.Remainder(request);
  load_remainders_ += request.load.remainder;
  load_ends_.insert(std::ranges::upper_bound(load_ends_, request.load.end), request.load.end);
}

void KvTransfers::UncountLoad(const PagedRequest& request) {
  load_remainders_ -= request.load.remainder;
  load_ends_.erase(std::ranges::lower_bound(load_ends_, request.load.end));
}

void KvTransfers::BeginLoad(PagedRequest& request, const Offer& offer, StepPlan& plan) {
  const BlockCount blocks = kv_.StartLoad(request, offer.tokens);
  request.load.end = offer.connector->BeginLoad(request, blocks, plan.start);
  loading_.Join(requests_.ViewOf(request), QueueEnd::kBack);
  CountLoad(request);
  plan.has_moved_blocks = true;
  NoteParked(request, true);
}

void KvTransfers::CancelLoad(PagedRequest& request) {
  UncountLoad(request);
  kv_.Free(request);
  NoteParked(request, false);
}

void KvTransfers::OnAdmit(PagedRequest& request, TokenCount chunk, SimTime start) {
  request.is_owed_blocks = request.is_loading() || chunk < request.uncomputed();
  for (const auto& connector : connectors_) connector->OnAdmit(request, start);
  if (request.is_loading()) {
    UncountLoad(request);
    NoteParked(request, false);
  }
  request.load = {};
}

void KvTransfers::OnPreempt(PagedRequest& request) {
  for (const auto& connector : connectors_) connector->OnPreempt(request);
}

void KvTransfers::OnEnd(PagedRequest& request, bool has_blocks, bool goes_on, SimTime now) {
  kv_.ForgetLookup(request);
  if (request.is_loading()) UncountLoad(request);
  // A connector is told of the blocks that it may read, so those left behind go first.
  // [_connector_finished]
  if (has_blocks && !connectors_.empty()) kv_.cache().Drop(request.tables, request.settled());
  const bool is_abandoned = request.is_loading() && request.load.end > now;
  const bool is_deferred = has_blocks && !goes_on && !CanFree(request);
  request.keeps_blocks = goes_on || is_deferred || is_abandoned;
  ended_holders_ += request.keeps_blocks ? 1 : 0;
  for (const auto& connector : connectors_) connector->OnEnd(request, goes_on);
  if (is_abandoned) {
    Abandon(request);
    return;
  }
  if (is_deferred) {
    kv_.Retire(request);
    deferred_.push_back({&request, OpenSteps(/*only_rounds=*/false)});
  }
  if (request.keeps_blocks) {
    kv_.cache().Park(request.tables);
  } else if (has_blocks) {
    kv_.Free(request);
  }
  NoteParked(request, request.keeps_blocks);
  EraseIfDone(request);
}

// A copy cannot be stopped, so its blocks stay taken until it ends. [finish_requests]
void KvTransfers::Abandon(PagedRequest& request) {
  const auto end_of = [](const PagedRequest* other) { return other->load.end; };
  abandoned_.insert(std::ranges::upper_bound(abandoned_, request.load.end, {}, end_of), &request);
}

void KvTransfers::NoteParked(PagedRequest& request, bool is_parked) {
  const BlockCount blocks = is_parked ? kv_.cache().BlocksHeld(request.tables) : BlockCount(0);
  parked_blocks_ += blocks - std::exchange(request.parked_blocks, blocks);
  requests_.NoteBlocks(request, blocks);
  requests_.NextEpoch();
}

std::int64_t KvTransfers::OpenSteps(bool only_rounds) const {
  std::int64_t steps = 0;
  for (std::size_t i = 0; i < plans_.size(); ++i)
    steps += plans_[i].has_work() && (plans_[i].is_decode_round || !only_rounds) ? 1 : 0;
  return steps;
}

void KvTransfers::Release(PagedRequest& request, GroupOrder order) {
  kv_.cache().Release(request.tables, Leaving::kForGood, order);
  NoteParked(request, false);
  request.keeps_blocks = false;
  request.load = {};
  --ended_holders_;
  EraseIfDone(request);
}

void KvTransfers::PollConnectors(SimTime now) {
  for (const auto& connector : connectors_) {
    if (connector->Poll(now, sent_)) requests_.NextEpoch();
  }
  for (; !abandoned_.empty() && abandoned_.front()->load.end <= now; abandoned_.pop_front())
    Release(*abandoned_.front(), GroupOrder::kFirstFirst);
  for (const RequestId id : sent_) {
    PagedRequest& request = *store_.Find(id);
    kv_.Retire(request);
    Release(request, GroupOrder::kFirstFirst);
  }
  sent_.clear();
}

void KvTransfers::NoteCheckpoints(const StepPlan& plan, std::int64_t steps) {
  for (const StepPlan::Entry& entry : plan.entries) {
    const BlockCount blocks = kv_.cache().CheckpointsPlanned(Paged(*entry.request).tables);
    if (blocks == 0) continue;
    requests_.NoteBlockChange(entry.request->id, blocks);
    checkpoints_.push_back({entry.request->id, blocks, steps});
  }
}

void KvTransfers::EndConnectedPlan(const StepPlan& plan) {
  const bool defers_frees = loads_ && plans_.depth() > 1;
  const std::int64_t steps = defers_frees ? OpenSteps(/*only_rounds=*/false) + 1 : 0;
  if (defers_frees && requests_.observes_blocks()) NoteCheckpoints(plan, steps);
  kv_.cache().EndPlan(steps);
  for (const auto& connector : connectors_) {
    if (connector->EndPlan(plan, plans_.size() - 1)) requests_.NextEpoch();
  }
}

// [_drain_deferred_frees]
void KvTransfers::DrainDeferredFrees() {
  if (kv_.cache().SettleStep()) requests_.NextEpoch();
  for (KeptCheckpoints& kept : checkpoints_) --kept.steps_left;
  for (; !checkpoints_.empty() && checkpoints_.front().steps_left <= 0; checkpoints_.pop_front())
    requests_.NoteBlockChange(checkpoints_.front().id, -checkpoints_.front().blocks);
  for (DeferredFree& free : deferred_) --free.steps_left;
  for (; !deferred_.empty() && deferred_.front().steps_left <= 0; deferred_.pop_front())
    Release(*deferred_.front().request, GroupOrder::kLastFirst);
}

void KvTransfers::EndSettle() {
  for (const auto& connector : connectors_) {
    if (connector->EndStep()) requests_.NextEpoch();
  }
}

SimTime KvTransfers::next_end() const {
  SimTime end = kNever;
  for (const auto& connector : connectors_) end = std::min(end, connector->next_end());
  return end;
}

TokenCount KvTransfers::Advertised(const Path& path, TokenCount hit, TokenCount prompt) {
  for (const auto& connector : connectors_) hit = connector->Advertised(path, hit, prompt);
  return hit;
}

}  // namespace kvsim::internal
