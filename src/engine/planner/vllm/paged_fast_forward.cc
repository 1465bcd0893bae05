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

PagedFastForward::PagedFastForward(const RankContext& rank, RequestTable& requests,
                                   SteadyDecoders& decoders, KvManager& kv,
                                   const ChunkRules& chunks)
    : requests_(requests),
      decoders_(decoders),
      kv_(kv),
      tables_(kv.cache().steady()),
      drops_(tables_.drop_log()),
      chunks_(chunks),
      paging_(rank.config.cache.paging),
      decode_tokens_(1 + rank.config.cache.speculation.drafts),
      enabled_(rank.config.fast_path && chunks.spares_decodes() &&
               (decode_tokens_ == 1 || rank.config.scheduler.batching == Batching::kMixed)),
      rolls_(tables_.counts_rolls() && decode_tokens_ == 1 &&
             rank.config.scheduler.batching == Batching::kMixed && !requests.observes_blocks()),
      tracks_windows_(decode_tokens_ > 1 && HasWindowedLayers(paging_)),
      counts_(tables_.counts_takes() && !requests.observes_blocks() && !tracks_windows_),
      starts_early_(enabled_ && counts_ && !kv.cache().has_windows() &&
                    IsFirstTokenLikeOthers(rank)),
      longest_steady_(LongestSteady(rank.config)),
      slopes_(kv.cache()) {}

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

// It stays steady until it caches a block that others can hit, since the order of those matters;
// and as one whose window fills, until that drops a block.
bool PagedFastForward::Start(PagedRequest& request) {
  BlockTables& tables = request.tables;
  kv_.cache().CacheWindow(tables);
  const Growth growth = GrowthOf(request);
  const bool counted = growth != Growth::kNone;
  const SteadyDecoders::Counted table = {tables.room, tables.computed, growth == Growth::kFills};
  TokenCount length = std::min<TokenCount>(tables.next_shared, longest_steady_);
  if (table.fills) length = std::min<TokenCount>(length, tables.next_drop + 1);
  BeginRolling(request);
  const bool is_added = decoders_.Add(request, length, LineOf(request.computed, counted),
                                      NextVisitOf(request, counted), counted ? &table : nullptr);
  if (!is_added) {
    EndRolling(request);
  } else if (counted) {
    tables_.BeginTakes(tables, growth, request.computed);
    newest_counted_ = std::max(newest_counted_, request.admission);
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
  if (request.steady.is_counted) kv_.cache().EndTakes(request.tables, LatestPlanned(request));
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
  const std::int64_t shared = drops_ != nullptr ? drops_->shared_due() : 0;
  if (takes + shared == 0) return;
  const BlockCount blocks =
      takes * tables_.blocks_per_take() + (decoders_.fills() + shared) * tables_.blocks_per_fill();
  if (!HasBlocksFor(blocks, plan.budget, most_tokens + plan.budget - budget)) {
    StopAndGiveTurns([&](const ActiveRequest& request) {
      return counts_ ? decoders_.IsTaking(request) : Paged(request).tables.logged != nullptr;
    });
    return;
  }
  if (takes == 0) return;
  if (kv_.cache().has_windows()) StopBehindFreeing();
  tables_.Take(decoders_.takes(), decoders_.fills());
}

// A turn that frees blocks spares those behind it from evicting, so they must wait for it.
void PagedFastForward::StopBehindFreeing() {
  const auto first = std::ranges::find_if(turns_, [&](const ActiveRequest* request) {
    if (request->admission >= newest_counted_) return false;
    const bool is_steady = request->steady.active;
    if (is_steady ? request->steady.is_counted : chunks_.Wanted(*request) <= 0) return false;
    const Progress now = is_steady ? decoders_.ProgressOf(*request) : Progress(*request);
    return kv_.cache().MayFreeBlocks(Paged(*request).tables, now.settled(), now.computed + 1);
  });
  if (first == turns_.end()) return;
  StopAndGiveTurns([&, ahead = (*first)->admission](const ActiveRequest& request) {
    return request.admission > ahead && decoders_.IsTaking(request);
  });
}

// Whether the pool has the `counted` blocks and those for the turns, which get `tokens` of
// `budget`.
bool PagedFastForward::HasBlocksFor(BlockCount counted, TokenCount budget,
                                    TokenCount tokens) const {
  const KvCache& cache = kv_.cache();
  BlockCount left = kv_.available() - counted;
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
  StopIf([&](ActiveRequest& request) {
    if (!should_stop(request)) return false;
    if (request.steady.link != nullptr) turns_.push_back(&request);  // else it is due a visit
    return true;
  });
  std::ranges::sort(turns_, kAdmissionOrder);
}

bool PagedFastForward::Visit(PagedRequest& request) {
  decoders_.BeginVisit(request);
  const bool counted = request.steady.is_counted;
  if (!counted) {
    EndRolling(request);
    CatchUpOnCaching(request);
    // Once its windows only roll, it starts afresh with its blocks counted.
    if (GrowthOf(request) != Growth::kNone || !kv_.Allocate(request, decode_tokens_)) {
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
  return tables_.Unclaimed(request.tables, std::max(tokens, LatestPlanned(request)));
}

// Tells the cache of rounds in which tokens have reached so many blocks that were taken for drafts.
inline void PagedFastForward::CountRounds(std::int64_t rounds, std::int64_t reaches) {
  if (decode_tokens_ == 1) {
    kv_.cache().AdvanceSteady(rounds);
  } else if (counts_) {
    tables_.Reach(reaches);
  }
}

void PagedFastForward::AfterRound() {
  CountRounds(1, decoders_.latest_reaches());
  if (!tracks_windows_) return;
  for (ActiveRequest* request : requests_.running()) {
    if (NeedsTracking(request))
      kv_.cache().SetComputed(Paged(*request).tables, decoders_.ProgressOf(*request).computed);
  }
}

Planner::SkipLimits PagedFastForward::LimitSkip(BlockCount most_blocks, bool watches_lookup) const {
  if (most_blocks < 0 ||
      (tracks_windows_ && std::ranges::any_of(requests_.running(), NeedsTracking)))
    return {};
  Planner::SkipLimits limits = {.steps = kv_.cache().Trend().rounds, .takes = kNever};
  if (!counts_) return limits;

  const Pool& pool = kv_.cache().pool();
  BlockCount blocks = pool.available();
  if (watches_lookup) {
    const Extent* next = pool.NextEvicted();
    blocks =
        pool.free() + (next != nullptr && !kv_.IsLookedUp(*next) ? next->size() : BlockCount());
  }
  const BlockCount of_window =
      IsDropping() || decoders_.has_fills() ? tables_.blocks_per_fill() : BlockCount();
  const BlockCount each = tables_.blocks_per_take() + of_window;
  limits.takes = SkippedSteps::kMostCounted;
  if (each == 0) return limits;
  limits.takes = std::min<BlockCount>({blocks, most_blocks, limits.takes}) / each;
  limits.takes_of_free = pool.free() / each;
  return limits;
}

void PagedFastForward::BookSkip(SkippedSteps& skip) {
  const SteadyDecoders::Outlook& outlook = decoders_.outlook();
  const std::size_t last = skip.size() - 1;
  const BlockCount free = kv_.cache().pool().free();
  slopes_.Describe(decoders_, skip);
  if (counts_) {
    const auto dropped = IsDropping() ? drops_->DropAhead(skip.size()) : PagedSlopes::Totals();
    slopes_.AddTakes(decoders_, free, dropped, skip);
    tables_.Take(outlook.takes[last], decoders_.has_fills() ? outlook.fills[last] : 0);
  }
  CountRounds(std::ssize(skip.ends), decoders_.has_drafts() ? outlook.reaches[last] : 0);
}

}  // namespace kvsim::internal
