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
// A steady request is visited when it takes or drops a block. Where only one kind of table grows,
// and any windows roll in step with it, the order of takes cannot matter, and they are only
// counted. So are windows that roll more often: see RollingWindows. The hashed blocks that a
// window drops on the way go to the DropLog, in their turn.
class PagedFastForward {
 public:
  PagedFastForward(const RankContext& rank, RequestTable& requests, SteadyDecoders& decoders,
                   KvManager& kv, const ChunkRules& chunks);

  // The size of the blocks whose takes are counted, or 1.
  static TokenCount CountedBlockSize(const EngineConfig& config);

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
  BlockCount BlocksPerTake(const EngineConfig& config) const;
  bool CanCount(const PagedRequest& request) const {
    return blocks_per_take_ > 0 && kv_.cache().GrowsSteadily(request.tables, in_flight_);
  }
  bool Start(PagedRequest& request);
  bool Visit(PagedRequest& request);
  bool IsDropping() const { return drops_ != nullptr && drops_->is_dropping(); }
  bool HasInterrupted() const { return drops_ != nullptr && drops_->has_interrupted(); }
  void TryStartEarly(PagedRequest& request);
  template <typename Predicate>
  void StopIf(Predicate should_stop);
  static bool NeedsTracking(const ActiveRequest* request) {
    return request->steady.active && Paged(*request).tables.shared_windows > 0;
  }
  void BeginRolling(PagedRequest& request) {
    if (rolls_) kv_.cache().BeginRolling(request.tables, request.computed, in_flight_);
  }
  void EndRolling(PagedRequest& request) {
    if (rolls_) kv_.cache().EndRolling(request.tables, request.computed);
  }
  void CatchUpOnCaching(PagedRequest& request);
  void ServeCounted(const StepPlan& plan);
  bool IsAnyFreedAhead() const;
  bool HasBlocksFor(std::int64_t takes, TokenCount budget, TokenCount tokens) const;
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
  DropLog* const drops_;  // may be null
  const ChunkRules& chunks_;
  const Paging& paging_;
  const TokenCount decode_tokens_;
  const TokenCount in_flight_;  // of a steady request that rolls, when its next step is planned
  const bool enabled_;
  const bool rolls_;
  // With drafts the cache cannot tell how far a steady request has got, which matters for each one
  // whose window covers shared blocks.
  const bool tracks_windows_;
  const BlockCount blocks_per_take_;  // 0 if takes are not counted
  const bool starts_early_;           // a request can be steady before its first token
  const TokenCount longest_steady_;   // past this length, the limit may cut a step's drafts
  PagedSlopes slopes_;
  std::vector<ActiveRequest*> turns_;
  std::vector<std::int64_t> dropped_;  // by step of a skip
};

}  // namespace kvsim::internal
