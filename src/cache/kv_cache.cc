#include "cache/kv_cache.h"

#include <algorithm>
#include <cassert>
#include <cmath>
#include <optional>

#include "cache/postings.h"

namespace kvsim::internal {
namespace {

PoolShape ShapeOf(const CacheConfig& config) {
  PoolShape shape = {
      .capacity = config.blocks ? *config.blocks - 1 : kMaxPoolBytes / config.paging.block_bytes,
      .hash_lookahead = config.speculation.hash_lookahead(),
      .unbounded = !config.blocks};
  for (const GroupKind& kind : config.paging.kinds) {
    shape.block_sizes.insert(shape.block_sizes.end(), kind.groups, kind.block_size);
  }
  return shape;
}

PrefixHistory::HitRules HitRulesOf(const CacheConfig& config, std::span<const KindRules> kinds) {
  PrefixHistory::HitRules rules = {.alignment = config.paging.alignment,
                                   .dropped = config.speculation.hash_lookahead(),
                                   .keys_last_token = true};
  for (const KindRules& kind : kinds) {
    if (kind.retention == Retention::kChunked) {
      rules.tails.push_back({.behind = kind.window, .is_chunk = true});
    } else if (kind.hits_by_tail()) {
      rules.tails.push_back(
          {.behind = std::max<TokenCount>(kind.hit_blocks() * kind.block_size, 1)});
    }
  }
  return rules;
}

void SetForDrafts(UsageCounters& counters, const KindRules& kind, TableShape& shape,
                  BlockCount blocks) {
  PostForDrafts(counters, kind, blocks - std::exchange(shape.for_drafts, blocks));
}

BlockCount HeldPerGroup(const KindRules& kind, const TableShape& shape) {
  return kind.is_state() ? std::ssize(shape.states) + shape.for_drafts
                         : BlockCount(shape.length - shape.first);
}

// The position of the state that a next turn could resume from, if the table holds it.
Position ResumePosition(const BlockTables& tables, const KindRules& kind, const TableShape& shape,
                        TokenCount settled) {
  const Position position = kind.LastAlignedPosition(settled);
  const bool is_held =
      position >= tables.prompt / kind.block_size && std::ranges::count(shape.states, position) > 0;
  return is_held ? position : kNoPosition;
}

Chunk ChunkUpTo(const BlockTables& tables, TokenCount tokens) {
  return {tables.computed, tokens, tables.prompt, tables.known};
}

}  // namespace

// Lets the tables of a request that may be parked change as those of a running one do.
class KvCache::WhileUnparked {
 public:
  WhileUnparked(KvCache& cache, BlockTables& tables)
      : cache_(cache), parked_(tables.is_parked ? &tables : nullptr) {
    if (parked_ != nullptr) cache_.Unpark(tables);
  }
  WhileUnparked(const WhileUnparked&) = delete;
  WhileUnparked& operator=(const WhileUnparked&) = delete;
  ~WhileUnparked() {
    if (parked_ != nullptr) cache_.Park(*parked_);
  }

 private:
  KvCache& cache_;
  BlockTables* parked_;
};

KvCache::KvCache(const EngineConfig& config, std::unique_ptr<EvictionPolicy> eviction)
    : kinds_(KindRules::OfAll(config.cache, HoldingLimitsOf(config), config.rules)),
      rules_(config.rules),
      alignment_(config.cache.paging.alignment),
      rings_(config.cache.paging.rings),
      caching_(config.cache.prefix_caching),
      caches_planned_(config.cache.style == CacheStyle::kPlanned),
      pool_(ShapeOf(config.cache), std::move(eviction)),
      windows_(kinds_, config.cache.paging, /*setback=*/config.cache.speculation.drafts > 0
                                                ? HoldingLimitsOf(config).in_flight
                                                : 0),
      history_(HitRulesOf(config.cache, kinds_)),
      rates_{.per_block = config.cache.paging.block_bytes},
      has_drafts_(config.cache.speculation.drafts > 0),
      has_output_window_(kinds_.front().output_window > 0),
      groups_(kinds_.back().end_group()),
      most_per_growth_(rings_),
      steady_(config, kinds_, pool_, counters_) {
  for (const KindRules& kind : kinds_) {
    SetRepeats(kind);
    if (!kind.is_state()) rates_.per_token += kind.payload;
    has_chunks_ = has_chunks_ || kind.retention == Retention::kChunked;
    has_states_ = has_states_ || kind.is_state();
    has_windows_ = has_windows_ || (kind.drops() && !kind.is_state());
    smallest_block_ = std::min<TokenCount>(smallest_block_, kind.block_size);
    // A part of a block at either end, a checkpoint, and what is held for drafts.
    most_per_growth_ +=
        kind.groups *
        (3 + kind.spare_blocks + CeilDiv(config.cache.speculation.lookahead, kind.block_size));
  }
  smallest_block_bits_ = std::ilogb(smallest_block_.value());
  if (!rules_.demotes_superseded_states || !caching_ || pool_.shape().unbounded) return;
  for (int group = 0; group < kinds_.back().end_group(); ++group) superseded_.emplace_back(group);
}

// --- The ledger

void KvCache::SetRepeats(const KindRules& kind) {
  const TokenCount slots = kind.is_state() ? 1 : kind.block_size;
  for (int group = kind.first_group(); group < kind.end_group(); ++group) {
    // A state that was hit is an older copy to all but the request that wrote it.
    pool_.SetRepeat(group, {1, slots * kind.PayloadOf(group), slots * windows_.FullBytes(group)});
  }
}

// Books what depends on how far into its tables the request has computed.
void KvCache::Recount(BlockTables& tables) {
  assert(!tables.is_parked);
  counters_.unstored -= tables.unstored;
  counters_.unstored += tables.unstored = windows_.Unstored(tables);
  if (!has_drafts_) return;
  TableShape* shape = tables.shapes.data();
  for (const KindRules& kind : kinds_) {
    if (!kind.is_state())
      SetForDrafts(counters_, kind, *shape,
                   shape->length - CeilDiv(tables.computed, kind.block_size));
    ++shape;
  }
}

// Adds the request's tables to the counters (+1), or takes them out (-1).
void KvCache::CountTables(const BlockTables& tables, int sign) {
  const TableShape* shape = tables.shapes.data();
  for (const KindRules& kind : kinds_) {
    const BlockCount drafts = shape->for_drafts;
    Post(counters_, kind, sign * (shape->length - (kind.is_state() ? BlockCount() : drafts)),
         sign * (HeldPerGroup(kind, *shape) - drafts));
    counters_.entries += sign * drafts * kind.groups;
    counters_.reserved += sign * drafts * kind.groups;
    ++shape;
  }
  counters_.reserved += sign * (tables.reserved + tables.rings);
  counters_.unstored += sign * tables.unstored;
}

// --- Starting a request

SupersededStates::Hash KvCache::HashOf(const Path& path, const KindRules& kind,
                                       Position position) const {
  const TokenCount last_token = (position + 1) * kind.block_size - 1;
  return {path.ChainAt(last_token + pool_.shape().hash_lookahead), position};
}

bool KvCache::HitsUnwrittenState(const Path& path, const PrefixMatch& match) const {
  if (states_cached_.empty()) return false;
  bool is_unwritten = false;
  for (const KindRules& kind : kinds_) {
    const Range hit = kind.Attached(match.tokens_of(IndexOf(kind)));
    if (!kind.is_state() || hit.empty()) continue;
    if (std::ranges::count(states_cached_, HashOf(path, kind, hit.begin)) == 0) continue;
    if (!rules_.hits_older_copy_of_state) return true;
    for (int group = kind.first_group(); group < kind.end_group(); ++group) {
      match.matched(group).ForEachExtent(hit, [&](const Extent& extent, Range /*part*/) {
        is_unwritten = is_unwritten || extent.plan == plan_;
      });
    }
  }
  return is_unwritten;
}

bool KvCache::SavesStateWithin(const Chunk& chunk) const {
  return std::ranges::all_of(kinds_, [&](const KindRules& kind) {
    return !kind.is_state() || kind.SavesStateWithin(chunk);
  });
}

KvCache::Need KvCache::NeedToStart(const PrefixMatch& match, const Chunk& chunk) const {
  assert(chunk.from == match.tokens());
  const Chunk whole = {chunk.from, chunk.known, chunk.prompt, chunk.known};
  Need need = {match.idle_blocks() + rings_, match.idle_blocks() + rings_};
  for (const KindRules& kind : kinds_) {
    const Position length = chunk.from / kind.block_size;
    need.blocks += kind.groups * (kind.NewBlocks(length, kind.LengthFor(length, chunk.to)) +
                                  kind.spare_blocks + kind.CheckpointBlocks(chunk));
    need.prompt_blocks += kind.groups * (kind.NewBlocks(length, kind.CappedLength(chunk.known)) +
                                         kind.spare_blocks + kind.CheckpointBlocks(whole));
  }
  return need;
}

void KvCache::Attach(BlockTables& tables, const PrefixMatch& match, const Chunk& start,
                     TokenCount loaded) {
  tables.shapes.resize(kinds_.size());
  tables.hashed.resize(kinds_.back().end_group());
  tables.prompt = start.prompt;
  tables.known = start.known;
  tables.junction = match.junction();
  tables.boundaries = {RoundDown(start.prompt - 1, alignment_),
                       RoundDown(tables.junction, alignment_),
                       rules_.retains_prompt_end ? RoundDown(start.prompt, alignment_) : 0};
  tables.started = tables.admission = ++admissions_;
  tables.cacheable = tables.hashable = match.tokens();
  tables.unstored = 0;
  windows_.SetComputed(tables, start.from);
  windows_.OnStart(tables);
  for (const KindRules& kind : kinds_) {
    TableShape& shape = tables.shapes[IndexOf(kind)];
    const TokenCount hit = match.tokens_of(IndexOf(kind));
    tables.cacheable = tables.hashable = std::min(tables.cacheable, hit);  // hits may be uneven
    const Range attached = kind.Attached(hit, loaded);
    shape.first = attached.begin;
    shape.length = shape.cursor = attached.end;
    shape.for_drafts = 0;
    if (kind.is_state()) {
      shape.states.assign(attached.size(), attached.begin);
      shape.resume = shape.tip = kNoPosition;
      shape.source = hit / kind.block_size - 1;
    }
    if (DropLog* log = steady_.drop_log(); log != nullptr && kind.drops())
      log->Share(tables.path, attached);
    const bool is_read = windows_.AnyReads(IndexOf(kind), attached, start.to - 1);
    for (int group = kind.first_group(); !attached.empty() && group < kind.end_group(); ++group) {
      if (is_read) windows_.OnAttach(tables, group, match.matched(group), attached);
      tables.hashed[group].Attach(pool_, match.matched(group), attached, OwnerIn(tables, group));
    }
    Post(counters_, kind, attached.end, attached.size());
  }
  tables.SetThresholds(kinds_);
  SetNextShared(tables);
}

void KvCache::Reserve(BlockTables& tables, BlockCount count) {
  pool_.Take(count);
  tables.reserved += count;
  counters_.reserved += count;
}

// --- Transfers

KvCache::Need KvCache::NeedToLoad(const PrefixMatch& match, const Chunk& rest) const {
  const TokenCount loaded = rest.from;
  const TokenCount known = rest.known;
  Need need = {rings_, rings_};
  for (const KindRules& kind : kinds_) {
    const TokenCount hit = match.tokens_of(IndexOf(kind));
    const bool is_apart = rules_.counts_loaded_state_apart;
    const Range attached =
        kind.is_state() && !is_apart ? kind.Attached(hit) : kind.Attached(hit, loaded);
    BlockCount common = kind.groups * kind.spare_blocks;
    for (int group = kind.first_group(); !attached.empty() && group < kind.end_group(); ++group)
      common += match.matched(group).CountIdle(attached);
    const Position length = CeilDiv(loaded, kind.block_size);
    const BlockCount to_load = kind.NewBlocks(attached.end, length);
    // The block of a loaded state comes on top of the one that the next chunk writes.
    const BlockCount for_prompt = kind.is_state() && is_apart
                                      ? to_load + kind.NewBlocks(length, kind.CappedLength(known))
                                      : kind.NewBlocks(attached.end, kind.CappedLength(known));
    need.blocks += common + kind.groups * to_load;
    need.prompt_blocks += common + kind.groups * (for_prompt + kind.CheckpointBlocks(rest));
  }
  return need;
}

void KvCache::StartLoad(BlockTables& tables, const PrefixMatch& match, const Chunk& rest) {
  const TokenCount loaded = rest.from;
  Attach(tables, match, {loaded - 1, loaded, rest.prompt, rest.known}, loaded);
  Extend(tables, loaded, /*is_load=*/true);
  windows_.SetComputed(tables, loaded);
  Park(tables);
}

void KvCache::EndLoad(BlockTables& tables) {
  Unpark(tables);
  tables.admission = ++admissions_;
}

void KvCache::Park(BlockTables& tables) {
  assert(!tables.is_parked);
  tables.is_parked = true;
  CountTables(tables, -1);
  counters_.reserved += BlocksHeld(tables);
  for (const HashedBlocks& table : tables.hashed) table.Park(pool_, 1);
  windows_.OnChange(tables);
}

void KvCache::Unpark(BlockTables& tables) {
  assert(tables.is_parked);
  tables.is_parked = false;
  CountTables(tables, 1);
  counters_.reserved -= BlocksHeld(tables);
  for (const HashedBlocks& table : tables.hashed) table.Park(pool_, -1);
  windows_.SetComputed(tables, tables.computed);  // it took no part in the rounds meanwhile
  windows_.OnUnpark(tables);
}

// --- Dropping and growing

void KvCache::DropBlocks(BlockTables& tables, TokenCount settled) {
  const WhileUnparked unparked(*this, tables);
  TokenCount next_drop = kNever;
  TableShape* shape = tables.shapes.data();
  for (const KindRules& kind : kinds_) {
    const TokenCount pinned = kind.Pinned(tables.prompt);
    if (kind.keeps_resume_state()) {
      const Position resume = ResumePosition(tables, kind, *shape, settled);
      if (resume != kNoPosition) shape->resume = resume;
      DropBelow(tables, kind, *shape, kind.Dropped(settled));
      next_drop = std::min<TokenCount>(next_drop, RoundUp(settled + 1, alignment_));
    } else if (settled - pinned >= kind.DroppedAt(shape->first)) {
      DropBelow(tables, kind, *shape, kind.Dropped(settled - pinned));
    }
    next_drop = std::min(next_drop, kind.DroppedAt(shape++->first) + pinned);
  }
  tables.next_drop = next_drop;
}

// Releases a kind's blocks below `end`, but for the state to resume from.
inline void KvCache::DropBelow(BlockTables& tables, const KindRules& kind, TableShape& shape,
                               Position end) {
  if (shape.cursor < end) CacheKind(tables, kind, shape);
  const BlockCount before = HeldPerGroup(kind, shape);
  shape.first = std::max(shape.first, end);
  const Position spared = shape.resume < end ? shape.resume : kNoPosition;
  if (kind.is_state())
    std::erase_if(shape.states, [&](Position held) { return held < end && held != spared; });
  const BlockCount dropped = before - HeldPerGroup(kind, shape);
  if (dropped == 0) return;
  BlockCount unhashed = dropped * kind.groups;
  for (int group = kind.first_group(); group < kind.end_group(); ++group)
    tables.hashed[group].Prefetch();
  for (int group = kind.first_group(); group < kind.end_group(); ++group) {
    unhashed -= tables.hashed[group].Release(pool_, {spared + 1, end});
    if (spared > 0) unhashed -= tables.hashed[group].Release(pool_, {0, spared});
  }
  pool_.Free(unhashed);
  Post(counters_, kind, 0, -dropped);
}

BlockCount KvCache::Shortfall(const BlockTables& tables, TokenCount tokens) const {
  if (tokens <= tables.room) return 0;
  BlockCount needed = rings_ - tables.rings;
  const TableShape* shape = tables.shapes.data();
  for (const KindRules& kind : kinds_) {
    BlockCount blocks = kind.NewBlocks(shape->length, kind.LengthFor(shape->length, tokens));
    if (kind.is_state()) {
      blocks +=
          kind.spare_blocks - shape->for_drafts + kind.CheckpointBlocks(ChunkUpTo(tables, tokens));
    }
    needed += kind.groups * blocks;
    ++shape;
  }
  return std::max<BlockCount>(needed - tables.reserved, 0);
}

BlockCount KvCache::ShortfallCapped(const BlockTables& tables, TokenCount tokens,
                                    TokenCount drafts) const {
  BlockCount total = 0;
  const TableShape* shape = tables.shapes.data();
  for (const KindRules& kind : kinds_) {
    const Position length = kind.CappedLength(kind.is_state() ? tokens : tokens + drafts);
    total += kind.groups * (kind.NewBlocks(shape++->length, length) +
                            kind.CheckpointBlocks(ChunkUpTo(tables, tokens)));
  }
  return std::max<BlockCount>(total - tables.reserved, 0);
}

bool KvCache::TryGrow(BlockTables& tables, TokenCount tokens) {
  assert(!tables.is_parked);
  const bool surely_fits = MostBlocksToGrow(1, tokens - tables.room) <= pool_.available();
  if (!surely_fits && Shortfall(tables, tokens) > pool_.available()) return false;
  Extend(tables, tokens, /*is_load=*/false);
  return true;
}

// A load takes no blocks for the lookahead, and writes no checkpoint.
inline void KvCache::Extend(BlockTables& tables, TokenCount tokens, bool is_load) {
  BlockCount needed = rings_ - std::exchange(tables.rings, rings_);
  counters_.reserved += needed;
  BlockCount checkpoints = 0;
  TokenCount room = kNever;
  TableShape* shape = tables.shapes.data();
  for (const KindRules& kind : kinds_) {
    const Position length = is_load ? std::max(shape->length, CeilDiv(tokens, kind.block_size))
                                    : kind.LengthFor(shape->length, tokens);
    BlockCount blocks = kind.NewBlocks(shape->length, length);
    if (kind.is_state() && blocks > 0) {
      const Position checkpoint = kind.CheckpointIn(ChunkUpTo(tables, tokens));
      if (checkpoint != kNoPosition && rules_.detaches_state_checkpoint) {
        checkpoints += kind.groups;
      } else if (checkpoint != kNoPosition) {
        shape->states.push_back(checkpoint);
        ++blocks;
      }
      shape->states.push_back(length - 1);
      needed += kind.groups * (kind.spare_blocks - shape->for_drafts);
      SetForDrafts(counters_, kind, *shape, kind.spare_blocks);
    }
    if (blocks > 0) Post(counters_, kind, length - shape->length, blocks);
    needed += kind.groups * blocks;
    shape++->length = length;
    room = std::min(room, kind.Room(length));
  }
  tables.room = room;

  const BlockCount from_reserve = std::min(needed + checkpoints, tables.reserved);
  tables.reserved -= from_reserve;
  counters_.reserved -= from_reserve;
  pool_.Take(needed + checkpoints - from_reserve);
  if (checkpoints > 0) WriteCheckpoints(tables, ChunkUpTo(tables, tokens));
}

void KvCache::WriteCheckpoints(BlockTables& tables, const Chunk& chunk) {
  for (const KindRules& kind : kinds_) {
    if (const Position position = kind.CheckpointIn(chunk); position != kNoPosition)
      CacheRange(tables, kind, {position, position + 1}, /*is_detached=*/true);
  }
}

// --- Caching

void KvCache::CacheShared(BlockTables& tables) {
  const WhileUnparked unparked(*this, tables);
  TableShape* shape = tables.shapes.data();
  for (const KindRules& kind : kinds_) {
    const bool can_wait = kind.retention == Retention::kFull && tables.observer == nullptr;
    CacheKind(tables, kind, *shape++, can_wait ? SharedEnd(tables, kind) : kNever);
  }
  history_.NoteComputed(tables.path,
                        std::min(tables.cacheable, tables.hashable) + pool_.shape().hash_lookahead);
  SetNextShared(tables);
}

Position KvCache::CacheableEnd(const BlockTables& tables, const KindRules& kind) const {
  if (!caching_) return 0;
  return std::min<TokenCount>(RoundDown(tables.cacheable, alignment_), tables.hashable) /
         kind.block_size;
}

// The positions from this one on are private.
Position KvCache::SharedEnd(const BlockTables& tables, const KindRules& kind) const {
  return (tables.path.shared_tokens() - pool_.shape().hash_lookahead) / kind.block_size;
}

void KvCache::CacheKind(BlockTables& tables, const KindRules& kind, TableShape& shape,
                        Position limit) {
  if (shape.cursor >= limit) return;
  const Position end = std::min(CacheableEnd(tables, kind), limit);
  const Range passed = {shape.cursor, end};
  if (passed.empty()) return;
  shape.cursor = end;
  if (!kind.is_state()) {
    CacheRetained(tables, kind, passed.Within({shape.first, kNever}));
    return;
  }
  for (const Position held : shape.states)
    CacheRetained(tables, kind, passed.Within({held, held + 1}));
}

void KvCache::CacheRetained(BlockTables& tables, const KindRules& kind, Range range) {
  while (!range.empty()) {
    const Range cached = kind.NextRetained(range, tables.boundaries);
    if (cached.empty()) return;
    CacheRange(tables, kind, cached);
    range.begin = cached.end;
  }
}

void KvCache::CacheRange(BlockTables& tables, const KindRules& kind, Range range,
                         bool is_detached) {
  for (int group = kind.first_group(); group < kind.end_group(); ++group) {
    const Origin origin = {tables.started, OwnerIn(tables, group), kind.is_state() ? plan_ : 0};
    HashedBlocks& blocks = is_detached ? checkpoints_.Add(tables, group) : tables.hashed[group];
    blocks.Store(pool_, tables.path, group, range, origin);
  }
  const auto has_tail = [](const KindRules& one) { return one.retention != Retention::kFull; };
  if (!has_tail(kind)) return;
  const auto tail = std::ranges::count_if(kinds().first(IndexOf(kind)), has_tail);
  history_.NoteKept(tail, tables.path, range.begin * kind.block_size, range.end * kind.block_size);
  if (!kind.is_state()) return;
  Position& tip = tables.shapes[IndexOf(kind)].tip;
  tip = std::max(tip, range.begin);
  if (caches_planned_) states_cached_.push_back(HashOf(tables.path, kind, range.begin));
  if (tables.observer == nullptr || range.end * kind.block_size > tables.prompt) return;
  for (int group = kind.first_group(); group < kind.end_group(); ++group)
    tables.observer->OnStateCached(group, range.begin);
}

// --- Ending

void KvCache::Retire(BlockTables& tables, TokenCount settled, TokenCount known, bool finished) {
  if (!has_states_ || !caching_) return;
  const WhileUnparked unparked(*this, tables);
  for (const KindRules& kind : kinds_) {
    if (!kind.is_state()) continue;
    TableShape& shape = tables.shapes[IndexOf(kind)];
    CacheKind(tables, kind, shape);
    const Position resume =
        kind.keeps_resume_state() ? ResumePosition(tables, kind, shape, settled) : kNoPosition;
    if (resume != kNoPosition && !tables.hashed[kind.first_group()].Contains(resume) &&
        (resume + 1) * kind.block_size + pool_.shape().hash_lookahead <= known) {
      CacheRange(tables, kind, {resume, resume + 1});
    }
    if (!finished || superseded_.empty()) continue;
    const auto hash = [&](Position position) {
      return position < 0 ? std::nullopt : std::optional(HashOf(tables.path, kind, position));
    };
    const SupersededStates::Turn turn = {hash(shape.source), hash(shape.tip),
                                         hash(kind.LastAlignedPosition(tables.boundaries[1]))};
    for (int group = kind.first_group(); group < kind.end_group(); ++group)
      superseded_[group].OnFinish(pool_, turn);
  }
}

void KvCache::Release(BlockTables& tables, Leaving leaving, GroupOrder order) {
  if (tables.is_parked) Unpark(tables);
  if (!checkpoints_.empty()) checkpoints_.Discard(pool_, tables);
  const bool counts = leaving == Leaving::kForGood && pool_.counts_unwanted();
  const auto is_counted = [counts](const KindRules& kind) {
    return counts && kind.retention == Retention::kFull;
  };
  for (TableShape* shape = tables.shapes.data(); const KindRules& kind : kinds_)
    CacheKind(tables, kind, *shape++, is_counted(kind) ? SharedEnd(tables, kind) : kNever);
  BlockCount unhashed = BlocksHeld(tables);
  if (groups_ > 1) std::ranges::for_each(tables.hashed, &HashedBlocks::Prefetch);
  const bool is_forward = order == GroupOrder::kFirstFirst;
  for (std::size_t i = 0; i < kinds_.size(); ++i) {
    const std::size_t index = is_forward ? i : kinds_.size() - 1 - i;
    const KindRules& kind = kinds_[index];
    const BlockCount unwanted =
        is_counted(kind) ? CacheableEnd(tables, kind) - tables.shapes[index].cursor : 0;
    for (int j = 0; j < kind.groups; ++j) {
      if (unwanted > 0) pool_.ReleaseUnwanted(unwanted);
      const int group = is_forward ? kind.first_group() + j : kind.end_group() - 1 - j;
      unhashed -= std::max<BlockCount>(unwanted, 0) + tables.hashed[group].ReleaseAll(pool_);
    }
  }
  pool_.Free(unhashed);
  CountTables(tables, -1);
  windows_.OnRelease(tables);
  tables.reserved = tables.rings = 0;
  for (TableShape& shape : tables.shapes) {
    shape.first = shape.length;
    shape.for_drafts = 0;
    shape.states.clear();
  }
}

BlockCount KvCache::BlocksHeld(const BlockTables& tables) const {
  BlockCount total = tables.reserved + tables.rings;
  const TableShape* shape = tables.shapes.data();
  for (const KindRules& kind : kinds_) total += kind.groups * HeldPerGroup(kind, *shape++);
  return total;
}

void KvCache::SetNextShared(BlockTables& tables) const {
  const TokenCount cached = RoundDown(std::min(tables.cacheable, tables.hashable), alignment_);
  const TokenCount observed = tables.observer != nullptr ? tables.prompt : TokenCount(0);
  const bool is_seen = cached + smallest_block_ <= std::max(tables.path.shared_tokens(), observed);
  tables.next_shared = caching_ && is_seen ? cached + alignment_ : TokenCount(kNever);
}

}  // namespace kvsim::internal
