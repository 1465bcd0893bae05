#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "engine/core/paged_request.h"
#include "engine/core/request_table.h"
#include "engine/fast_forward/steady_decoders.h"
#include "engine/planner/planner.h"
#include "engine/planner/vllm/chunk_rules.h"
#include "engine/planner/vllm/kv_manager.h"
#include "engine/planner/vllm/paged_slopes.h"

namespace kvsim::internal {

// Fast-forwards the requests of a paged cache. It has no rule of its own: it finds the rounds in
// which one of the planner's rules has something to do for a request, and calls that rule.
//
// A steady request is visited when it takes or drops a block, unless SteadyTables counts those.
class PagedFastForward {
 public:
  PagedFastForward(const RankContext& rank, RequestTable& requests, SteadyDecoders& decoders,
                   KvManager& kv, const ChunkRules& chunks);

  // Call it when a step that gave the request output has settled.
  void TryStart(PagedRequest& request) {
    // Its next step differs from the later ones if its window lacks a token, or if a step that was
    // no decode round has just given it its first.
    if (enabled_ && decoders_.IsSteady(request) && request.tables.unstored == 0 &&
        !decoders_.is_round_fresh()) {
      Start(request);
    }
  }
  // Call it when all of a step has settled.
  void EndSettle() {
    if (starts_early_ && requests_.stepped().size() == 1)
      TryStartEarly(Paged(*requests_.stepped()[0]));
  }
  // Gives the request back to the planner, if it is fast-forwarded.
  void Stop(PagedRequest& request);
  void StopBehind(const PagedRequest& request);

  // Makes the plan a decode round, and serves the steady requests that need no visit. Returns the
  // running requests that need a turn, in order of admission.
  std::span<ActiveRequest* const> BeginRound(StepPlan& plan);
  // Call it for each of those. Returns false if the planner must take that turn, for a request that
  // is not steady, or no longer.
  [[nodiscard]] bool Serve(PagedRequest& request) {
    if (drops_ != nullptr) drops_->DropBefore(request.tables.admission);
    return request.steady.active && Visit(request);
  }
  // Call it after the last.
  void EndRound() {
    if (drops_ != nullptr) drops_->DropBefore(kNever);
  }

  // The blocks that were counted for it, up to `tokens`, and that its tables do not show yet.
  BlockCount Unclaimed(const PagedRequest& request, TokenCount tokens) const;
  // Tells the cache that steady requests have gone on by a round.
  void AfterRound();

  // As in Planner. No more than `most_blocks` may be taken. With `watches_lookup`, none may be
  // evicted that the latest look-up could notice.
  Planner::SkipLimits LimitSkip(BlockCount most_blocks, bool watches_lookup) const;
  void BookSkip(SkippedSteps& skip);

 private:
  Growth GrowthOf(const PagedRequest& request) const {
    return counts_ ? tables_.GrowthOf(request.tables) : Growth::kNone;
  }
  bool Start(PagedRequest& request);
  bool Visit(PagedRequest& request);
  bool IsDropping() const { return drops_ != nullptr && drops_->is_dropping(); }
  void TryStartEarly(PagedRequest& request);
  template <typename Predicate>
  void StopIf(Predicate should_stop);
  static bool NeedsTracking(const ActiveRequest* request) {
    return request->steady.active && Paged(*request).tables.shared_windows > 0;
  }
  void BeginRolling(PagedRequest& request) {
    if (rolls_) tables_.BeginRolling(request.tables, request.computed);
  }
  void EndRolling(PagedRequest& request) {
    if (rolls_) tables_.EndRolling(request.tables, request.computed);
  }
  void CatchUpOnCaching(PagedRequest& request);
  void CountRounds(std::int64_t rounds, std::int64_t reaches);
  void ServeCounted(const StepPlan& plan);
  void StopBehindFreeing();
  bool HasBlocksFor(BlockCount counted, TokenCount budget, TokenCount tokens) const;
  template <typename Predicate>
  void StopAndGiveTurns(Predicate should_stop);
  SteadyDecoders::Line LineOf(TokenCount computed, bool counted) const;
  TokenCount LatestPlanned(const PagedRequest& request) const;
  static SteadyDecoders::NextVisit NextVisitOf(const PagedRequest& request, bool counted) {
    if (counted) return {};
    return {request.tables.room, request.tables.next_drop};
  }

  RequestTable& requests_;
  SteadyDecoders& decoders_;
  KvManager& kv_;
  SteadyTables& tables_;
  DropLog* const drops_;  // may be null
  const ChunkRules& chunks_;
  const Paging& paging_;
  const TokenCount decode_tokens_;
  const bool enabled_;
  const bool rolls_;
  // With drafts the cache cannot tell how far a steady request has got, which matters for each one
  // whose window covers shared blocks.
  const bool tracks_windows_;
  const bool counts_;                // takes
  const bool starts_early_;          // a request can be steady before its first token
  const TokenCount longest_steady_;  // past this length, the limit may cut a step's drafts
  PagedSlopes slopes_;
  std::vector<ActiveRequest*> turns_;
  std::int64_t newest_counted_ = 0;  // no counted request was admitted later
};

}  // namespace kvsim::internal
