#include "engine/planner/sglang/running_batch.h"

#include <algorithm>
#include <cassert>

namespace kvsim::internal {
namespace {

// A decoding request gives its window slots back once this many have gathered.
constexpr TokenCount kWindowRetireInterval = 128;

// That one step of speculation writes. Each branch of a tree copies the page that it starts in
// [get_decode_ahead].
TokenCount DraftSlots(const DraftTree& tree, TokenCount verified, TokenCount page_size) {
  if (tree.branches == 1) return verified;
  const std::int64_t pages = CeilDiv(page_size - 1 + tree.depth, page_size);
  return std::max<TokenCount>(tree.branches * pages * page_size, verified);
}

}  // namespace

// A mixed step saves no state, which a fast-forwarded request would not hear of.
RunningBatch::RunningBatch(const RankContext& rank, RequestTable& requests,
                           SteadyDecoders& decoders, const Sampler& sampler, RadixCache& cache)
    : requests_(requests),
      decoders_(decoders),
      sampler_(sampler),
      cache_(cache),
      paging_(rank.config.cache.paging),
      draft_slots_(
          DraftSlots(rank.config.sglang.draft_tree, sampler.decode_tokens(), cache.page_size())),
      fast_forwards_(
          rank.config.fast_path && sampler.drafts() == 0 &&
          (rank.config.scheduler.batching != Batching::kMixed || cache.state_grid() <= 0)) {}

void RunningBatch::Add(SglangRequest& request) {
  request.in_batch = true;
  batch_.insert(std::ranges::lower_bound(batch_, request.row, {}, &SglangRequest::row), &request);
}

bool RunningBatch::Remove(SglangRequest& request) {
  StopFastForward(request);
  if (!std::exchange(request.in_batch, false)) return false;
  batch_.erase(std::ranges::find(batch_, &request));
  return true;
}

void RunningBatch::Sort() { std::ranges::sort(batch_, {}, &SglangRequest::row); }

bool RunningBatch::BeginRound() {
  visited_.clear();
  while (ActiveRequest* due = decoders_.PopDue()) {
    SglangRequest& request = AsSglang(*due);
    if (decoders_.MustRemove(request)) {
      StopFastForward(request);
      continue;
    }
    decoders_.BeginVisit(request);
    visited_.push_back(&request);
  }
  finishing_.clear();
  ForEachTurn([&](SglangRequest& request) {
    if (request.open_steps > 0 && request.generated() + 1 >= request.max_new_tokens) {
      finishing_.push_back(&request);
    }
  });
  for (SglangRequest* request : finishing_) Remove(*request);
  return !finishing_.empty();
}

// The requests whose own rules run in this round.
template <typename Visit>
void RunningBatch::ForEachTurn(Visit visit) {
  for (ActiveRequest* request : requests_.stepped()) {
    if (AsSglang(*request).in_batch) visit(AsSglang(*request));
  }
  for (SglangRequest* request : visited_) visit(*request);
}

// With speculation it holds room for two rounds of drafts past what has been accepted
// [decode_alloc_targets].
TokenCount RunningBatch::LengthToHold(const SglangRequest& request) const {
  if (sampler_.drafts() == 0) return request.computed + 1;
  return std::max(request.num_tokens - 1, request.extend_end) + 2 * draft_slots_;
}

bool RunningBatch::CheckDecodeMemory() {
  TokenCount needed = decoders_.takes() * cache_.page_size();
  ForEachTurn([&](const SglangRequest& request) {
    if (request.steady.active && request.steady.is_counted) return;
    needed += cache_.SlotsToGrow(request.holding, LengthToHold(request));
  });
  if (cache_.MakeRoom(needed)) return true;
  StopAllFastForward();
  return false;
}

void RunningBatch::PrepareForDecode(StepPlan& plan) {
  if (cache_.tree().Uses(kWindowPool)) {
    ForEachTurn([&](SglangRequest& request) {
      if (request.computed == request.extend_end) return;  // not in its first round
      TrackStates(request);
      cache_.RetireWindow(request.holding, request.num_tokens - 1, kWindowRetireInterval);
    });
  }
  // Whether or not each request begins a page, there is to be one for each.
  if (sampler_.drafts() == 0) cache_.MakeRoom(size() * cache_.page_size());
  cache_.TakeTokens(decoders_.takes() * cache_.page_size());
  decoders_.BeginRound(plan);
  ForEachTurn([&](SglangRequest& request) {
    const bool counted = request.steady.active && request.steady.is_counted;
    if (!counted) cache_.Grow(request.holding, LengthToHold(request));
    if (!request.steady.active) {
      plan.Add(request, sampler_.Step(request, sampler_.decode_tokens()));
      return;
    }
    NoteHolding(request);
    if (request.computed >= request.steady.linear_until) {
      decoders_.Redraw(request, SteadyDecoders::LineOf(paging_, request.computed + 1));
    }
    decoders_.EndVisit(request, NextVisitOf(request, counted));
  });
}

void RunningBatch::TrackStates(SglangRequest& request, bool saves) {
  const TokenCount settled = request.num_tokens - 1;
  if (settled <= request.tracked_to) return;
  if (saves) cache_.TrackDecode(request.holding, request.tracked_to, settled);
  request.tracked_to = settled;
}

SteadyDecoders::NextVisit RunningBatch::NextVisitOf(const SglangRequest& request,
                                                    bool counted) const {
  SteadyDecoders::NextVisit visit;
  if (!counted) visit.room = request.holding.allocated;
  if (const TokenCount window = cache_.tree().window(); window > 0) {
    visit.settled = request.holding.window_freed + window + kWindowRetireInterval;
  }
  return visit;
}

void RunningBatch::TryFastForward(SglangRequest& request) {
  if (!fast_forwards_ || !decoders_.IsSteady(request)) return;
  if (request.holding.allocated >= request.computed + cache_.page_size()) return;
  const bool counted = !requests_.observes_blocks();
  NoteHolding(request);
  const SteadyDecoders::Counted table = {RoundUp(request.computed, cache_.page_size()),
                                         request.computed};
  decoders_.Add(request, request.final_length, SteadyDecoders::LineOf(paging_, request.computed),
                NextVisitOf(request, counted), counted ? &table : nullptr);
}

void RunningBatch::StopFastForward(SglangRequest& request) {
  if (!request.steady.active) return;
  decoders_.Remove(request);
  cache_.CatchUp(request.holding, request.computed);
}

void RunningBatch::StopAllFastForward() {
  visited_.clear();
  for (SglangRequest* request : batch_) StopFastForward(*request);
}

std::int64_t RunningBatch::PagesBeforeEviction() const {
  const std::int64_t pages = cache_.free_tokens() / cache_.page_size();
  const bool can_evict =
      cache_.slots(kFullPool).evictable() + cache_.slots(kWindowPool).evictable() > 0;
  return cache_.page_size() > 1 && can_evict ? pages - size() : pages;
}

}  // namespace kvsim::internal
