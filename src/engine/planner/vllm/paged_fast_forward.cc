#include "engine/planner/vllm/paged_fast_forward.h"

#include <algorithm>

namespace kvsim::internal {

TokenCount PagedFastForward::CountedBlockSize(const EngineConfig& config) {
  constexpr Tokens kLargestCounted = 1 << 16;
  const auto& kinds = config.cache.paging.kinds;
  const auto full = std::ranges::find(kinds, Retention::kFull, &GroupKind::retention);
  return full != kinds.end() && full->block_size <= kLargestCounted ? full->block_size : 1;
}

PagedFastForward::PagedFastForward(const RankContext& rank, RequestTable& requests,
                                   SteadyDecoders& decoders, KvManager& kv,
                                   const ChunkRules& chunks)
    : requests_(requests),
      decoders_(decoders),
      kv_(kv),
      chunks_(chunks),
      paging_(rank.config.cache.paging),
      decode_tokens_(1 + rank.config.cache.speculation.drafts),
      in_flight_(rank.config.scheduler.open_plans() - 1),
      enabled_(rank.config.fast_path && chunks.spares_decodes()),
      rolls_(kv.cache().has_rolling_kind() && decode_tokens_ == 1 &&
             rank.config.scheduler.batching == Batching::kMixed && !requests.observes_blocks()) {
  const SchedulerConfig& scheduler = rank.config.scheduler;
  const KindRules* kind = kv.cache().steady_kind();
  if (decode_tokens_ > 1) {
    enabled_ = enabled_ && scheduler.batching == Batching::kMixed;
    longest_steady_ = scheduler.max_model_len - scheduler.open_plans() * decode_tokens_;
    tracks_windows_ = std::ranges::any_of(paging_.payloads, [](const Payload& payload) {
      return payload.retention == Retention::kSliding || payload.retention == Retention::kChunked;
    });
  } else if (kind != nullptr && kind->block_size == CountedBlockSize(rank.config) &&
             !requests.observes_blocks()) {
    blocks_per_take_ = kind->groups;
  }
}

SteadyDecoders::Line PagedFastForward::LineOf(TokenCount computed) const {
  SteadyDecoders::Line line = SteadyDecoders::LineOf(paging_, computed);
  // Blocks that were taken for drafts count as reserved until a token reaches them.
  for (const GroupKind& kind : paging_.kinds) {
    if (decode_tokens_ > 1 && kind.retention != Retention::kState)
      line.until = std::min<TokenCount>(line.until, RoundUp(computed, kind.block_size));
  }
  return line;
}

// It stays steady until it caches a block that others can hit, since the order of those matters.
void PagedFastForward::Start(PagedRequest& request) {
  const bool counted = blocks_per_take_ > 0 && request.tables.reserved == 0;
  const TokenCount length = std::min<TokenCount>(request.tables.next_shared, longest_steady_);
  BeginRolling(request);
  if (!decoders_.Add(request, length, LineOf(request.computed), NextVisitOf(request, counted),
                     counted))
    EndRolling(request);
}

void PagedFastForward::Stop(PagedRequest& request) {
  if (!request.steady.active) return;
  decoders_.Remove(request);
  EndRolling(request);
  if (request.steady.phase >= 0) kv_.cache().ClaimSteady(request.tables, request.computed);
  CatchUpOnCaching(request);
}

// Does what the latest of its steps' planning or settling would have done.
void PagedFastForward::CatchUpOnCaching(PagedRequest& request) {
  kv_.CacheSettled(request);
  if (decoders_.is_round_fresh()) kv_.CachePlanned(request);
}

template <typename Predicate>
void PagedFastForward::StopIf(Predicate should_stop) {
  for (ActiveRequest* request : requests_.running()) {
    if (request->steady.active && should_stop(*request)) Stop(Paged(*request));
  }
}

void PagedFastForward::StopBehind(const PagedRequest& request) {
  StopIf([&](const ActiveRequest& other) { return other.admission > request.admission; });
}

std::span<ActiveRequest* const> PagedFastForward::BeginRound(StepPlan& plan) {
  decoders_.BeginRound(plan);
  const std::span<ActiveRequest* const> running = requests_.running();
  if (decoders_.count() == 0) {
    turns_.assign(running.begin(), running.end());
    return turns_;
  }
  turns_.assign(requests_.stepped().begin(), requests_.stepped().end());
  while (ActiveRequest* request = decoders_.PopDue()) {
    if (decoders_.MustRemove(*request)) Stop(Paged(*request));
    turns_.push_back(request);
  }
  if (turns_.size() > 1) std::ranges::sort(turns_, kAdmissionOrder);

  const std::int64_t steady = decoders_.count();
  ServeCounted(plan);
  if (decoders_.count() < steady) {
    turns_.clear();
    std::ranges::copy_if(running, std::back_inserter(turns_), [](const ActiveRequest* request) {
      return !request->steady.active || request->steady.link == nullptr;
    });
  }
  return turns_;
}

// Steady requests get their tokens and their counted blocks ahead of their turn. That is only right
// if nobody ahead of one of them then goes short, so otherwise they are stopped.
void PagedFastForward::ServeCounted(const StepPlan& plan) {
  const std::int64_t takes = decoders_.takes();
  BlockCount needed = takes * blocks_per_take_;
  TokenCount budget = plan.budget;
  bool is_short = budget < 0;
  for (const ActiveRequest* request : turns_) {
    if (request->steady.active) {
      if (takes > 0 && request->steady.phase < 0) needed += blocks_per_take_;
      continue;
    }
    const TokenCount wanted = chunks_.Wanted(*request);
    is_short = is_short || (wanted > budget && request->admission < decoders_.newest_admission());
    const TokenCount tokens = std::min(wanted, budget);
    budget -= tokens;
    if (takes > 0)
      needed += kv_.cache().Shortfall(Paged(*request).tables, request->computed + tokens);
  }
  if (is_short) {
    StopIf([](const ActiveRequest& /*request*/) { return true; });
  } else if (needed > kv_.available()) {
    StopIf([&](const ActiveRequest& request) { return decoders_.IsTaking(request); });
  } else if (takes > 0) {
    kv_.cache().TakeSteady(takes);
  }
}

bool PagedFastForward::Visit(PagedRequest& request) {
  decoders_.BeginVisit(request);
  const bool counted = request.steady.phase >= 0;
  if (!counted) {
    EndRolling(request);
    CatchUpOnCaching(request);
    if (!kv_.Allocate(request, decode_tokens_)) {
      Stop(request);
      return false;
    }
    if (requests_.observes_blocks())
      requests_.NoteBlocks(request, kv_.cache().BlocksHeld(request.tables));
    BeginRolling(request);
  }
  const TokenCount computed = request.computed + decode_tokens_;
  if (computed > request.steady.linear_until) decoders_.Redraw(request, LineOf(computed));
  if (decode_tokens_ > 1) kv_.cache().SetComputed(request.tables, computed);
  decoders_.EndVisit(request, NextVisitOf(request, counted));
  return true;
}

BlockCount PagedFastForward::Unclaimed(const PagedRequest& request, TokenCount tokens) const {
  if (!request.steady.active || request.steady.phase < 0) return 0;
  const TokenCount block_size = kv_.cache().steady_kind()->block_size;
  return (CeilDiv(tokens, block_size) - CeilDiv(request.tables.room, block_size)) *
         blocks_per_take_;
}

void PagedFastForward::AfterRound() {
  if (decode_tokens_ == 1) kv_.cache().AdvanceSteady(1);
  if (!tracks_windows_) return;
  for (ActiveRequest* request : requests_.running()) {
    if (NeedsTracking(request))
      kv_.cache().SetComputed(Paged(*request).tables, decoders_.ProgressOf(*request).computed);
  }
}

void PagedFastForward::AfterSkip(std::int64_t steps, std::int64_t takes) {
  if (decode_tokens_ > 1) return;
  if (takes > 0) kv_.cache().TakeSteady(takes);
  kv_.cache().AdvanceSteady(steps);
}

Planner::SkipLimits PagedFastForward::LimitSkip(BlockCount most_blocks, bool watches_lookup) const {
  if (most_blocks < 0 ||
      (tracks_windows_ && std::ranges::any_of(requests_.running(), NeedsTracking)))
    return {};
  Planner::SkipLimits limits = {.steps = kv_.cache().Trend().rounds, .takes = kNever};
  if (blocks_per_take_ == 0) return limits;

  // Takes must all be of free blocks, or all from one extent whose loss nobody would notice.
  const Pool& pool = kv_.cache().pool();
  BlockCount blocks = pool.free();
  const Extent* next = blocks == 0 ? pool.NextEvicted() : nullptr;
  if (next != nullptr && !(watches_lookup && kv_.IsLookedUp(*next))) {
    blocks = next->size();
    limits.evicts = true;
  }
  limits.takes = std::min(blocks, most_blocks) / blocks_per_take_;
  return limits;
}

void PagedFastForward::ReadSlopes(SkippedSteps& skip) const {
  const KvCache& cache = kv_.cache();
  ReadCacheGauges(cache.Trend().per_round, decoders_.per_token(), {}, cache.rates(), skip.per_step);
  PoolCounts change = {.held = blocks_per_take_};
  if (!cache.pool().shape().unbounded)
    (cache.pool().free() > 0 ? change.free : change.cached) = -blocks_per_take_;
  ReadCacheGauges(blocks_per_take_ > 0 ? cache.SteadyGrowth(1) : UsageCounters{},
                  decoders_.per_draft(), change, cache.rates(), skip.per_take);
}

}  // namespace kvsim::internal
