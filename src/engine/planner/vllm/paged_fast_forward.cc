#include "engine/planner/vllm/paged_fast_forward.h"

#include <algorithm>
#include <utility>

namespace kvsim::internal {
namespace {

bool HasWindowedLayers(const Paging& paging) {
  return std::ranges::any_of(paging.payloads, [](const Payload& payload) {
    return payload.retention == Retention::kSliding || payload.retention == Retention::kChunked;
  });
}

// Whether the step that ends a prompt can settle as a decode round does. Nobody must need to hear
// of a first token at once, and no rule may go by how much of a prompt has settled.
bool IsFirstTokenLikeOthers(const RankContext& rank) {
  const EngineConfig& config = rank.config;
  return config.cache.speculation.drafts == 0 && config.scheduler.open_plans() == 2 &&
         config.scheduler.batching == Batching::kMixed && config.replicas == 1 &&
         rank.role == Role::kWhole && config.host.bytes == 0 &&
         config.cache.style == CacheStyle::kPlanned;
}

TokenCount LongestSteady(const EngineConfig& config) {
  const CacheSpeculation& speculation = config.cache.speculation;
  if (speculation.drafts == 0) return kNever;
  return config.scheduler.max_model_len - config.scheduler.open_plans() * (1 + speculation.drafts) -
         speculation.lookahead;
}

}  // namespace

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
      drops_(kv.cache().drop_log()),
      chunks_(chunks),
      paging_(rank.config.cache.paging),
      decode_tokens_(1 + rank.config.cache.speculation.drafts),
      in_flight_(rank.config.scheduler.open_plans() - 1),
      enabled_(rank.config.fast_path && chunks.spares_decodes() &&
               (decode_tokens_ == 1 || rank.config.scheduler.batching == Batching::kMixed)),
      rolls_(kv.cache().has_rolling_kind() && decode_tokens_ == 1 &&
             rank.config.scheduler.batching == Batching::kMixed && !requests.observes_blocks()),
      tracks_windows_(decode_tokens_ > 1 && HasWindowedLayers(paging_)),
      blocks_per_take_(BlocksPerTake(rank.config)),
      starts_early_(enabled_ && blocks_per_take_ > 0 && !kv.cache().has_windows() &&
                    IsFirstTokenLikeOthers(rank)),
      longest_steady_(LongestSteady(rank.config)),
      slopes_(kv.cache(), blocks_per_take_) {}

BlockCount PagedFastForward::BlocksPerTake(const EngineConfig& config) const {
  const KindRules* kind = kv_.cache().steady_kind();
  const bool counts = kind != nullptr && kind->block_size == CountedBlockSize(config) &&
                      !requests_.observes_blocks() && !tracks_windows_;
  return counts ? kind->groups : 0;
}

SteadyDecoders::Line PagedFastForward::LineOf(TokenCount computed, bool counted) const {
  SteadyDecoders::Line line = SteadyDecoders::LineOf(paging_, computed);
  if (decode_tokens_ == 1 || counted) return line;
  // Blocks that were taken for drafts count as reserved until a token reaches them.
  for (const GroupKind& kind : paging_.kinds) {
    if (kind.retention != Retention::kState)
      line.until = std::min<TokenCount>(line.until, RoundUp(computed, kind.block_size));
  }
  return line;
}

// It stays steady until it caches a block that others can hit, since the order of those matters.
bool PagedFastForward::Start(PagedRequest& request) {
  kv_.cache().CacheWindows(request.tables);
  const bool counted = CanCount(request);
  const TokenCount length = std::min<TokenCount>(request.tables.next_shared, longest_steady_);
  BeginRolling(request);
  const SteadyDecoders::Counted table = {request.tables.room, request.tables.computed};
  const bool is_added = decoders_.Add(request, length, LineOf(request.computed, counted),
                                      NextVisitOf(request, counted), counted ? &table : nullptr);
  if (!is_added) {
    EndRolling(request);
  } else if (counted) {
    kv_.cache().BeginSteady(request.tables, request.computed);
  }
  return is_added;
}

void PagedFastForward::TryStartEarly(PagedRequest& request) {
  if (!decoders_.IsAboutToDecode(request) || request.tables.reserved > 0) return;
  const TokenCount chunk = std::exchange(request.in_flight, 1);
  if (!decoders_.IsSteady(request) || !Start(request)) request.in_flight = chunk;
}

void PagedFastForward::Stop(PagedRequest& request) {
  if (!request.steady.active) return;
  if (request.steady.is_counted) kv_.cache().ClaimSteady(request.tables, LatestPlanned(request));
  decoders_.Remove(request);
  EndRolling(request);
  CatchUpOnCaching(request);
}

// Of a counted request: its computed tokens just after its latest step was planned.
TokenCount PagedFastForward::LatestPlanned(const PagedRequest& request) const {
  const std::int64_t rounds = decoders_.rounds() - request.steady.planned;
  if (decode_tokens_ == 1) return request.computed + rounds;
  return rounds > 0 ? decoders_.LatestPlanned(request) : request.tables.computed;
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
  if (HasInterrupted())
    StopIf([](const ActiveRequest& request) { return Paged(request).tables.is_interrupted; });
  decoders_.BeginRound(plan);
  const std::int64_t steady = decoders_.count();
  turns_.clear();
  for (ActiveRequest* request : steady > 0 ? requests_.stepped() : requests_.running())
    turns_.push_back(request);
  while (ActiveRequest* request = decoders_.PopDue()) {
    if (decoders_.MustRemove(*request)) Stop(Paged(*request));
    turns_.push_back(request);
  }
  if (steady == 0) return turns_;
  if (!std::ranges::is_sorted(turns_, kAdmissionOrder)) std::ranges::sort(turns_, kAdmissionOrder);
  ServeCounted(plan);
  return turns_;
}

// Steady requests get their tokens and their counted blocks ahead of their turn. That is only right
// if nobody ahead of one of them then goes short, so otherwise they are stopped.
void PagedFastForward::ServeCounted(const StepPlan& plan) {
  TokenCount budget = plan.budget;
  TokenCount most_tokens;
  bool is_short = budget < 0;
  for (const ActiveRequest* request : turns_) {
    if (request->steady.active) {
      most_tokens += decode_tokens_;
      continue;
    }
    const TokenCount wanted = chunks_.Wanted(*request);
    is_short = is_short || (wanted > budget && request->admission < decoders_.newest_admission());
    budget -= std::min(wanted, budget);
  }
  const std::int64_t takes = decoders_.takes();
  if (is_short) {
    StopAndGiveTurns([](const ActiveRequest& /*request*/) { return true; });
    return;
  }
  if (blocks_per_take_ == 0) return;
  if ((HasBlocksFor(takes, plan.budget, most_tokens + plan.budget - budget) &&
       !IsAnyFreedAhead()) ||
      takes == 0) {
    kv_.cache().TakeSteady(takes);
  } else {
    StopAndGiveTurns([&](const ActiveRequest& request) { return decoders_.IsTaking(request); });
  }
}

// Whether a turn could free a block for a steady request behind it, which would then evict none.
bool PagedFastForward::IsAnyFreedAhead() const {
  const KvCache& cache = kv_.cache();
  return cache.has_windows() && std::ranges::any_of(turns_, [&](const ActiveRequest* request) {
           if (request->admission >= decoders_.newest_admission()) return false;
           const BlockTables& tables = Paged(*request).tables;
           if (request->steady.active) return tables.reserved > 0;
           return chunks_.Wanted(*request) > 0 &&
                  KvCache::MayFreeBlocks(tables, request->settled(), request->computed + 1);
         });
}

// Whether the pool has blocks for `takes` and for the turns, which get `tokens` of `budget`.
bool PagedFastForward::HasBlocksFor(std::int64_t takes, TokenCount budget,
                                    TokenCount tokens) const {
  const KvCache& cache = kv_.cache();
  BlockCount left = kv_.available() - takes * blocks_per_take_;
  if (cache.MostBlocksToGrow(std::ssize(turns_), tokens) <= left) return true;
  for (const ActiveRequest* request : turns_) {
    if (request->steady.active) {
      if (!request->steady.is_counted) left -= decode_tokens_ * paging_.groups();
      continue;
    }
    const TokenCount chunk = std::min(chunks_.Wanted(*request), budget);
    budget -= chunk;
    left -= cache.Shortfall(Paged(*request).tables, request->computed + chunk);
  }
  return left >= 0;
}

template <typename Predicate>
void PagedFastForward::StopAndGiveTurns(Predicate should_stop) {
  StopIf(should_stop);
  turns_.clear();
  std::ranges::copy_if(requests_.running(), std::back_inserter(turns_),
                       [](const ActiveRequest* request) {
                         return !request->steady.active || request->steady.link == nullptr;
                       });
}

bool PagedFastForward::Visit(PagedRequest& request) {
  decoders_.BeginVisit(request);
  const bool counted = request.steady.is_counted;
  if (!counted) {
    EndRolling(request);
    CatchUpOnCaching(request);
    // Once its windows only roll, it starts afresh with its blocks counted.
    if (CanCount(request) || !kv_.Allocate(request, decode_tokens_)) {
      Stop(request);
      return false;
    }
    if (requests_.observes_blocks())
      requests_.NoteBlocks(request, kv_.cache().BlocksHeld(request.tables));
    BeginRolling(request);
  }
  const TokenCount computed = request.computed + decode_tokens_;
  if (computed > request.steady.linear_until) decoders_.Redraw(request, LineOf(computed, counted));
  if (decode_tokens_ > 1) kv_.cache().SetComputed(request.tables, computed);
  decoders_.EndVisit(request, NextVisitOf(request, counted));
  return true;
}

BlockCount PagedFastForward::Unclaimed(const PagedRequest& request, TokenCount tokens) const {
  if (!request.steady.active || !request.steady.is_counted) return 0;
  const TokenCount beyond = std::max(tokens, LatestPlanned(request)) - request.tables.room;
  return CeilDiv(std::max<TokenCount>(beyond, 0), kv_.cache().steady_kind()->block_size) *
         blocks_per_take_;
}

void PagedFastForward::AfterRound() {
  if (decode_tokens_ == 1) {
    kv_.cache().AdvanceSteady(1);
  } else if (blocks_per_take_ > 0) {
    kv_.cache().ReachSteady(decoders_.latest_reaches());
  }
  if (!tracks_windows_) return;
  for (ActiveRequest* request : requests_.running()) {
    if (NeedsTracking(request))
      kv_.cache().SetComputed(Paged(*request).tables, decoders_.ProgressOf(*request).computed);
  }
}

Planner::SkipLimits PagedFastForward::LimitSkip(BlockCount most_blocks, bool watches_lookup) const {
  if (most_blocks < 0 || HasInterrupted() ||
      (tracks_windows_ && std::ranges::any_of(requests_.running(), NeedsTracking)))
    return {};
  Planner::SkipLimits limits = {.steps = kv_.cache().Trend().rounds, .takes = kNever};
  if (blocks_per_take_ == 0) return limits;

  const Pool& pool = kv_.cache().pool();
  BlockCount blocks = pool.available();
  if (watches_lookup) {
    const Extent* next = pool.NextEvicted();
    blocks =
        pool.free() + (next != nullptr && !kv_.IsLookedUp(*next) ? next->size() : BlockCount());
  }
  // A take may come with one for each window that drops a hashed block.
  const BlockCount each = blocks_per_take_ + (IsDropping() ? drops_->kind().groups : 0);
  limits.takes = std::min<BlockCount>({blocks, most_blocks, SkippedSteps::kMostCounted}) / each;
  limits.takes_of_free = pool.free() / each;
  return limits;
}

void PagedFastForward::BookSkip(SkippedSteps& skip) {
  KvCache& cache = kv_.cache();
  const BlockCount free = cache.pool().free();
  dropped_.clear();
  if (blocks_per_take_ > 0 && IsDropping()) drops_->DropAhead(skip.size(), dropped_);
  slopes_.Describe(decoders_, free, dropped_, skip);
  const SteadyDecoders::Outlook& outlook = decoders_.outlook();
  if (blocks_per_take_ > 0) cache.TakeSteady(outlook.takes[skip.size() - 1]);
  if (decode_tokens_ == 1) {
    cache.AdvanceSteady(std::ssize(skip.ends));
  } else if (blocks_per_take_ > 0) {
    cache.ReachSteady(outlook.reaches[skip.size() - 1]);
  }
}

}  // namespace kvsim::internal
