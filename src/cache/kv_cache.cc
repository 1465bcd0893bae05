#include "cache/kv_cache.h"

#include <algorithm>
#include <cassert>
#include <optional>

namespace kvsim::internal {
namespace {

// A radix tree holds one group of full attention. Other layouts keep their own paging.
CacheStyle StyleOf(const CacheConfig& config) {
  const bool is_plain =
      config.paging.groups() == 1 && config.paging.kinds[0].retention == Retention::kFull;
  return config.style == CacheStyle::kRadix && !is_plain ? CacheStyle::kComputed : config.style;
}

Tokens HashLookahead(const CacheConfig& config) {
  return config.speculation.hashes_next_token ? 1 : 0;
}

PoolShape ShapeOf(const CacheConfig& config) {
  PoolShape shape = {
      .capacity = config.blocks ? *config.blocks - 1 : kMaxPoolBytes / config.paging.block_bytes,
      .hash_lookahead = HashLookahead(config),
      .unbounded = !config.blocks,
      .whole_leaves = StyleOf(config) == CacheStyle::kRadix};
  for (const GroupKind& kind : config.paging.kinds) {
    shape.block_sizes.insert(shape.block_sizes.end(), kind.groups, kind.block_size);
  }
  return shape;
}

PrefixHistory::HitRules HitRulesOf(const CacheConfig& config, std::span<const KindRules> kinds) {
  PrefixHistory::HitRules rules = {.alignment = config.paging.alignment,
                                   .dropped = HashLookahead(config)};
  for (const KindRules& kind : kinds) {
    if (kind.hits_by_tail())
      rules.tails.push_back({.behind = std::max<Tokens>(kind.hit_blocks() * kind.block_size, 1)});
  }
  return rules;
}

// Books a change to the tables of one kind: to their length, and to the blocks that each holds.
inline void Post(Books& books, const KindRules& kind, Position positions, Blocks held) {
  books.entries += positions * kind.groups;
  books.references += held * kind.groups;
  if (kind.is_state()) {
    books.states += held * kind.payload;
  } else {
    books.slots += positions * kind.block_size * kind.payload;
    books.holes += (positions - held) * kind.block_size * kind.payload;
  }
}

// Changes how many blocks each table of a kind holds for drafts. An attention table has them among
// its positions, and a state table on top of those.
void SetForDrafts(Books& books, const KindRules& kind, TableShape& shape, Blocks blocks) {
  const Blocks added = blocks - std::exchange(shape.for_drafts, blocks);
  if (!kind.is_state()) Post(books, kind, -added, -added);
  books.entries += added * kind.groups;
  books.reserved += added * kind.groups;
}

Blocks HeldPerGroup(const KindRules& kind, const TableShape& shape) {
  return kind.is_state() ? std::ssize(shape.states) + shape.for_drafts : shape.length - shape.first;
}

// The position of the state that a next turn could resume from, if the table holds it.
Position ResumePosition(const Holding& holding, const KindRules& kind, const TableShape& shape,
                        Tokens settled) {
  const Position position = kind.LastAlignedPosition(settled);
  const bool is_held = position >= holding.prompt / kind.block_size &&
                       std::ranges::count(shape.states, position) > 0;
  return is_held ? position : kNoPosition;
}

Chunk ChunkUpTo(const Holding& holding, Tokens tokens) {
  return {holding.computed, tokens, holding.prompt, holding.known};
}

}  // namespace

// Lets the tables of a request that may be parked change as those of a running one do.
class KvCache::WhileUnparked {
 public:
  WhileUnparked(KvCache& cache, Holding& holding)
      : cache_(cache), parked_(holding.is_parked ? &holding : nullptr) {
    if (parked_ != nullptr) cache_.Unpark(holding);
  }
  WhileUnparked(const WhileUnparked&) = delete;
  WhileUnparked& operator=(const WhileUnparked&) = delete;
  ~WhileUnparked() {
    if (parked_ != nullptr) cache_.Park(*parked_);
  }

 private:
  KvCache& cache_;
  Holding* parked_;
};

KvCache::KvCache(const EngineConfig& config, std::unique_ptr<EvictionPolicy> eviction)
    : kinds_(KindRules::OfAll(config.cache, HoldingLimitsOf(config), config.rules)),
      rules_(config.rules),
      alignment_(config.cache.paging.alignment),
      rings_(config.cache.paging.rings),
      caching_(config.cache.prefix_caching),
      style_(StyleOf(config.cache)),
      pool_(ShapeOf(config.cache), std::move(eviction)),
      windows_(kinds_, config.cache.paging, /*setback=*/config.cache.speculation.drafts > 0
                                                ? HoldingLimitsOf(config).in_flight
                                                : 0),
      history_(HitRulesOf(config.cache, kinds_)),
      rates_{.per_block = config.cache.paging.block_bytes},
      has_drafts_(config.cache.speculation.drafts > 0) {
  int changing = 0;
  for (const KindRules& kind : kinds_) {
    if (!kind.is_state()) rates_.per_token += kind.payload;
    if (kind.retention == Retention::kFull) steady_kind_ = &kind;
    changing += kind.retention == Retention::kFull || kind.drops() ? 1 : 0;
    has_windows_ = has_windows_ || (kind.drops() && !kind.is_state());
    smallest_block_ = std::min(smallest_block_, kind.block_size);
  }
  if (changing != 1 || has_drafts_) steady_kind_ = nullptr;
  if (!rules_.demotes_superseded_states || !caching_ || pool_.shape().unbounded) return;
  for (int group = 0; group < kinds_.back().end_group(); ++group) superseded_.emplace_back(group);
}

// --- The ledger

Books KvCache::books() const {
  Books books = books_;
  books.repeated_logical = windows_.overlap().bytes;
  for (const KindRules& kind : kinds_) {
    const Tokens slots = kind.is_state() ? 1 : kind.block_size;
    for (int group = kind.first_group(); group < kind.end_group(); ++group) {
      const Blocks repeated = pool_.repeated(group);
      if (repeated == 0) continue;
      books.repeated += repeated;
      books.repeated_slots += repeated * slots * kind.PayloadOf(group);
      // A state that was hit is an older copy to all but the request that wrote it.
      books.repeated_logical += repeated * slots * windows_.FullBytes(group);
    }
  }
  return books;
}

KvCache::SteadyTrend KvCache::Trend() const {
  const SharedWindows::Overlap& overlap = windows_.overlap();
  return {{.repeated_logical = overlap.per_round}, overlap.rounds};
}

// Books what depends on how far into its tables the request has computed.
void KvCache::Rebook(Holding& holding) {
  assert(!holding.is_parked);
  books_.unstored -= holding.unstored;
  books_.unstored += holding.unstored = windows_.Unstored(holding);
  if (!has_drafts_) return;
  TableShape* shape = holding.shapes.data();
  for (const KindRules& kind : kinds_) {
    if (!kind.is_state())
      SetForDrafts(books_, kind, *shape,
                   shape->length - CeilDiv(holding.computed, kind.block_size));
    ++shape;
  }
}

// Adds the request's tables to the books (+1), or takes them out (-1).
void KvCache::BookTables(const Holding& holding, int sign) {
  const TableShape* shape = holding.shapes.data();
  for (const KindRules& kind : kinds_) {
    const Blocks drafts = shape->for_drafts;
    Post(books_, kind, sign * (shape->length - (kind.is_state() ? 0 : drafts)),
         sign * (HeldPerGroup(kind, *shape) - drafts));
    books_.entries += sign * drafts * kind.groups;
    books_.reserved += sign * drafts * kind.groups;
    ++shape;
  }
  books_.reserved += sign * (holding.reserved + holding.rings);
  books_.unstored += sign * holding.unstored;
}

// --- Starting a request

void KvCache::Refresh(const PrefixMatch& match) {
  if (match.tokens() == 0) return;
  NamedBlocks hit;
  hit.Attach(pool_, match.cover(0), kinds_[0].Attached(match.tokens()), 0, Use::kNo);
  hit.ReleaseBelow(pool_, kNever);
}

SupersededStates::Hash KvCache::HashOf(const Path& path, const KindRules& kind,
                                       Position position) const {
  const Tokens last_token = (position + 1) * kind.block_size - 1;
  return {path.ChainAt(last_token + pool_.shape().hash_lookahead), position};
}

bool KvCache::HitsUnwrittenState(const Path& path, const PrefixMatch& match) const {
  if (states_named_.empty()) return false;
  bool is_unwritten = false;
  for (const KindRules& kind : kinds_) {
    const Range hit = kind.Attached(match.tokens_of(IndexOf(kind)));
    if (!kind.is_state() || hit.empty()) continue;
    if (std::ranges::count(states_named_, HashOf(path, kind, hit.begin)) == 0) continue;
    if (!rules_.hits_older_copy_of_state) return true;
    for (int group = kind.first_group(); group < kind.end_group(); ++group) {
      match.cover(group).ForEachExtent(hit, [&](const Extent& extent, Range /*part*/) {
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

void KvCache::Start(Holding& holding, const PrefixMatch& match, Tokens prompt, Tokens known) {
  Attach(holding, match, {match.tokens(), match.tokens(), prompt, known}, /*loaded=*/0);
}

void KvCache::Attach(Holding& holding, const PrefixMatch& match, const Chunk& start,
                     Tokens loaded) {
  holding.shapes.resize(kinds_.size());
  holding.named.resize(kinds_.back().end_group());
  holding.prompt = start.prompt;
  holding.known = start.known;
  holding.boundaries = {RoundDown(start.prompt - 1, alignment_), match.junction(),
                        rules_.retains_prompt_end ? RoundDown(start.prompt, alignment_) : 0};
  holding.started = holding.admission = ++admissions_;
  holding.nameable = holding.hashable = match.tokens();
  holding.unstored = 0;
  windows_.SetComputed(holding, start.from);
  windows_.OnStart(holding);
  for (const KindRules& kind : kinds_) {
    TableShape& shape = holding.shapes[IndexOf(kind)];
    const Tokens hit = match.tokens_of(IndexOf(kind));
    const Range attached = kind.Attached(hit, loaded);
    shape.first = attached.begin;
    shape.length = shape.cursor = attached.end;
    shape.for_drafts = 0;
    if (kind.is_state()) {
      shape.states.assign(attached.size(), attached.begin);
      shape.resume = shape.tip = kNoPosition;
      shape.source = hit / kind.block_size - 1;
    }
    for (int group = kind.first_group(); !attached.empty() && group < kind.end_group(); ++group) {
      windows_.OnAttach(holding, group, match.cover(group), attached);
      holding.named[group].Attach(pool_, match.cover(group), attached, OwnerIn(holding, group));
    }
    Post(books_, kind, attached.end, attached.size());
  }
  SetThresholds(holding);
  SetNextPublish(holding);
}

void KvCache::Reserve(Holding& holding, Blocks count) {
  pool_.Take(count);
  holding.reserved += count;
  books_.reserved += count;
}

// --- Transfers

KvCache::Need KvCache::NeedToLoad(const PrefixMatch& match, Tokens loaded, Tokens known) const {
  Need need = {rings_, rings_};
  for (const KindRules& kind : kinds_) {
    const Range attached = kind.Attached(match.tokens_of(IndexOf(kind)), loaded);
    Blocks common = kind.groups * kind.spare_blocks;
    for (int group = kind.first_group(); !attached.empty() && group < kind.end_group(); ++group)
      common += match.cover(group).CountIdle(attached);
    const Position length = CeilDiv(loaded, kind.block_size);
    const Blocks to_load = kind.NewBlocks(attached.end, length);
    // The block of a loaded state comes on top of the one that the next chunk writes.
    const Blocks for_prompt = kind.is_state()
                                  ? to_load + kind.NewBlocks(length, kind.CappedLength(known))
                                  : kind.NewBlocks(attached.end, kind.CappedLength(known));
    need.blocks += common + kind.groups * to_load;
    need.prompt_blocks += common + kind.groups * for_prompt;
  }
  return need;
}

void KvCache::StartLoad(Holding& holding, const PrefixMatch& match, Tokens prompt, Tokens loaded) {
  Attach(holding, match, {loaded - 1, loaded, prompt, prompt}, loaded);
  Extend(holding, loaded, /*is_load=*/true);
  windows_.SetComputed(holding, loaded);
  Park(holding);
}

void KvCache::EndLoad(Holding& holding) {
  Unpark(holding);
  holding.admission = ++admissions_;
}

void KvCache::Park(Holding& holding) {
  assert(!holding.is_parked);
  holding.is_parked = true;
  BookTables(holding, -1);
  books_.reserved += BlocksHeld(holding);
  for (const NamedBlocks& table : holding.named) table.Park(pool_, 1);
  windows_.OnChange(holding);
}

void KvCache::Unpark(Holding& holding) {
  assert(holding.is_parked);
  holding.is_parked = false;
  BookTables(holding, 1);
  books_.reserved -= BlocksHeld(holding);
  for (const NamedBlocks& table : holding.named) table.Park(pool_, -1);
  windows_.SetComputed(holding, holding.computed);  // it took no part in the rounds meanwhile
}

// --- Dropping and growing

void KvCache::DropBlocks(Holding& holding, Tokens settled) {
  const WhileUnparked unparked(*this, holding);
  Tokens next_drop = kNever;
  TableShape* shape = holding.shapes.data();
  for (const KindRules& kind : kinds_) {
    if (kind.keeps_resume_state()) {
      const Position resume = ResumePosition(holding, kind, *shape, settled);
      if (resume != kNoPosition) shape->resume = resume;
      DropBelow(holding, kind, *shape, kind.Dropped(settled));
      next_drop = std::min(next_drop, RoundUp(settled + 1, alignment_));
    } else if (settled >= kind.DroppedAt(shape->first)) {
      DropBelow(holding, kind, *shape, kind.Dropped(settled));
    }
    next_drop = std::min(next_drop, kind.DroppedAt(shape++->first));
  }
  holding.next_drop = next_drop;
}

// Releases a kind's blocks below `end`, but for the state to resume from.
inline void KvCache::DropBelow(Holding& holding, const KindRules& kind, TableShape& shape,
                               Position end) {
  if (shape.cursor < end) NameKind(holding, kind, shape);
  const Blocks before = HeldPerGroup(kind, shape);
  shape.first = std::max(shape.first, end);
  const Position spared = shape.resume < end ? shape.resume : kNoPosition;
  if (kind.is_state())
    std::erase_if(shape.states, [&](Position held) { return held < end && held != spared; });
  const Blocks dropped = before - HeldPerGroup(kind, shape);
  if (dropped == 0) return;
  Blocks unhashed = dropped * kind.groups;
  for (int group = kind.first_group(); group < kind.end_group(); ++group) {
    unhashed -= holding.named[group].Release(pool_, {spared + 1, end});
    if (spared > 0) unhashed -= holding.named[group].Release(pool_, {0, spared});
  }
  pool_.Free(unhashed);
  Post(books_, kind, 0, -dropped);
}

Blocks KvCache::Shortfall(const Holding& holding, Tokens tokens) const {
  if (tokens <= holding.room) return 0;
  Blocks needed = rings_ - holding.rings;
  const TableShape* shape = holding.shapes.data();
  for (const KindRules& kind : kinds_) {
    Blocks blocks = kind.NewBlocks(shape->length, kind.LengthFor(shape->length, tokens));
    if (kind.is_state()) {
      blocks +=
          kind.spare_blocks - shape->for_drafts + kind.CheckpointBlocks(ChunkUpTo(holding, tokens));
    }
    needed += kind.groups * blocks;
    ++shape;
  }
  return std::max<Blocks>(needed - holding.reserved, 0);
}

Blocks KvCache::ShortfallCapped(const Holding& holding, Tokens tokens, Tokens drafts) const {
  Blocks total = 0;
  const TableShape* shape = holding.shapes.data();
  for (const KindRules& kind : kinds_) {
    const Position length = kind.CappedLength(kind.is_state() ? tokens : tokens + drafts);
    total += kind.groups * kind.NewBlocks(shape++->length, length);
  }
  return std::max<Blocks>(total - holding.reserved, 0);
}

bool KvCache::TryGrow(Holding& holding, Tokens tokens) {
  assert(!holding.is_parked);
  // Decoding adds at most one block to each table, and a prefill a checkpoint.
  const bool surely_fits = !has_drafts_ && tokens - holding.room <= smallest_block_ &&
                           2 * std::ssize(holding.named) + rings_ <= pool_.available();
  if (!surely_fits && Shortfall(holding, tokens) > pool_.available()) return false;
  Extend(holding, tokens, /*is_load=*/false);
  return true;
}

// A load takes no blocks for the lookahead, and writes no checkpoint.
inline void KvCache::Extend(Holding& holding, Tokens tokens, bool is_load) {
  Blocks needed = rings_ - std::exchange(holding.rings, rings_);
  books_.reserved += needed;
  Blocks checkpoints = 0;
  Tokens room = kNever;
  TableShape* shape = holding.shapes.data();
  for (const KindRules& kind : kinds_) {
    const Position length = is_load ? std::max(shape->length, CeilDiv(tokens, kind.block_size))
                                    : kind.LengthFor(shape->length, tokens);
    Blocks blocks = kind.NewBlocks(shape->length, length);
    if (kind.is_state() && blocks > 0) {
      const Position checkpoint = kind.CheckpointIn(ChunkUpTo(holding, tokens));
      if (checkpoint != kNoPosition && rules_.detaches_state_checkpoint) {
        shape->checkpoint = checkpoint;
        checkpoints += kind.groups;
      } else if (checkpoint != kNoPosition) {
        shape->states.push_back(checkpoint);
        ++blocks;
      }
      shape->states.push_back(length - 1);
      needed += kind.groups * (kind.spare_blocks - shape->for_drafts);
      SetForDrafts(books_, kind, *shape, kind.spare_blocks);
    }
    if (blocks > 0) Post(books_, kind, length - shape->length, blocks);
    needed += kind.groups * blocks;
    shape++->length = length;
    room = std::min(room, kind.Room(length));
  }
  holding.room = room;

  const Blocks from_reserve = std::min(needed + checkpoints, holding.reserved);
  holding.reserved -= from_reserve;
  books_.reserved -= from_reserve;
  pool_.Take(needed + checkpoints - from_reserve);
  if (checkpoints > 0) WriteCheckpoints(holding);
}

void KvCache::WriteCheckpoints(Holding& holding) {
  checkpointing_.push_back(&holding);
  for (const KindRules& kind : kinds_) {
    const Position checkpoint = holding.shapes[IndexOf(kind)].checkpoint;
    if (checkpoint != kNoPosition) NameBlocks(holding, kind, {checkpoint, checkpoint + 1});
  }
}

void KvCache::ReleaseCheckpoints() {
  for (const KindRules& kind : kinds_) {
    for (int group = kind.first_group(); group < kind.end_group(); ++group) {
      for (Holding* holding : checkpointing_) {
        const Position checkpoint = holding->shapes[IndexOf(kind)].checkpoint;
        if (checkpoint != kNoPosition)
          holding->named[group].Release(pool_, {checkpoint, checkpoint + 1});
      }
    }
    for (Holding* holding : checkpointing_) holding->shapes[IndexOf(kind)].checkpoint = kNoPosition;
  }
  checkpointing_.clear();
}

// --- Caching

void KvCache::Publish(Holding& holding) {
  const WhileUnparked unparked(*this, holding);
  TableShape* shape = holding.shapes.data();
  for (const KindRules& kind : kinds_) NameKind(holding, kind, *shape++);
  history_.NoteComputed(
      holding.path, std::min(holding.nameable, holding.hashable) + pool_.shape().hash_lookahead);
  SetNextPublish(holding);
}

void KvCache::NameKind(Holding& holding, const KindRules& kind, TableShape& shape) {
  if (!caching_) return;
  const Position end =
      std::min(RoundDown(holding.nameable, alignment_), holding.hashable) / kind.block_size;
  const Range passed = {shape.cursor, end};
  if (passed.empty()) return;
  shape.cursor = end;
  if (!kind.is_state()) {
    NameRetained(holding, kind, passed.Within({shape.first, kNever}));
    return;
  }
  for (const Position held : shape.states)
    NameRetained(holding, kind, passed.Within({held, held + 1}));
}

void KvCache::NameRetained(Holding& holding, const KindRules& kind, Range range) {
  while (!range.empty()) {
    const Range named = kind.NextNamed(range, holding.boundaries);
    if (named.empty()) return;
    NameBlocks(holding, kind, named);
    range.begin = named.end;
  }
}

void KvCache::NameBlocks(Holding& holding, const KindRules& kind, Range range) {
  for (int group = kind.first_group(); group < kind.end_group(); ++group) {
    const Origin origin = {holding.started, OwnerIn(holding, group), kind.is_state() ? plan_ : 0};
    NamedBlocks& table = holding.named[group];
    if (style_ == CacheStyle::kRadix) {
      scratch_cover_.Find(pool_, holding.path, group, range);
      windows_.OnAttach(holding, group, scratch_cover_, range);
      table.Merge(pool_, holding.path, group, scratch_cover_, range, origin);
    } else {
      table.Name(pool_, holding.path, group, range, origin);
    }
  }
  if (!kind.hits_by_tail()) return;
  const auto tail = std::ranges::count_if(kinds().first(IndexOf(kind)), &KindRules::hits_by_tail);
  history_.NoteKept(tail, holding.path, range.begin * kind.block_size, range.end * kind.block_size);
  if (!kind.is_state()) return;
  Position& tip = holding.shapes[IndexOf(kind)].tip;
  tip = std::max(tip, range.begin);
  if (style_ == CacheStyle::kPlanned)
    states_named_.push_back(HashOf(holding.path, kind, range.begin));
}

// --- Ending

void KvCache::Retire(Holding& holding, Tokens settled, Tokens known, bool finished) {
  const WhileUnparked unparked(*this, holding);
  for (const KindRules& kind : kinds_) {
    if (!kind.is_state() || !caching_) continue;
    TableShape& shape = holding.shapes[IndexOf(kind)];
    NameKind(holding, kind, shape);
    const Position resume =
        kind.keeps_resume_state() ? ResumePosition(holding, kind, shape, settled) : kNoPosition;
    if (resume != kNoPosition && !holding.named[kind.first_group()].Contains(resume) &&
        (resume + 1) * kind.block_size + pool_.shape().hash_lookahead <= known) {
      NameBlocks(holding, kind, {resume, resume + 1});
    }
    if (!finished || superseded_.empty()) continue;
    const auto hash = [&](Position position) {
      return position < 0 ? std::nullopt : std::optional(HashOf(holding.path, kind, position));
    };
    const SupersededStates::Turn turn = {hash(shape.source), hash(shape.tip),
                                         hash(kind.LastAlignedPosition(holding.boundaries[1]))};
    for (int group = kind.first_group(); group < kind.end_group(); ++group)
      superseded_[group].OnFinish(pool_, turn);
  }
}

void KvCache::Release(Holding& holding, GroupOrder order) {
  if (holding.is_parked) Unpark(holding);
  std::erase(checkpointing_, &holding);
  for (const KindRules& kind : kinds_) {
    TableShape& shape = holding.shapes[IndexOf(kind)];
    NameKind(holding, kind, shape);
    // The step that would have written its checkpoint will not run.
    const Position checkpoint = std::exchange(shape.checkpoint, kNoPosition);
    for (int group = kind.first_group(); checkpoint != kNoPosition && group < kind.end_group();
         ++group) {
      holding.named[group].Discard(pool_, {checkpoint, checkpoint + 1});
    }
  }
  Blocks unhashed = BlocksHeld(holding);
  const std::size_t groups = holding.named.size();
  for (std::size_t i = 0; i < groups; ++i) {
    const std::size_t group = order == GroupOrder::kFirstFirst ? i : groups - 1 - i;
    unhashed -= holding.named[group].ReleaseBelow(pool_, kNever);
  }
  pool_.Free(unhashed);
  BookTables(holding, -1);
  windows_.OnRelease(holding);
  holding.reserved = holding.rings = 0;
  for (TableShape& shape : holding.shapes) {
    shape.first = shape.length;
    shape.for_drafts = 0;
    shape.states.clear();
  }
}

Blocks KvCache::BlocksHeld(const Holding& holding) const {
  Blocks total = holding.reserved + holding.rings;
  const TableShape* shape = holding.shapes.data();
  for (const KindRules& kind : kinds_) total += kind.groups * HeldPerGroup(kind, *shape++);
  return total;
}

// --- Growing many requests at once

Books KvCache::SteadyGrowth(Position positions) const {
  Books growth;
  Post(growth, *steady_kind_, positions, positions);
  return growth;
}

void KvCache::TakeSteady(Position positions) {
  pool_.Take(positions * steady_kind_->groups);
  Post(books_, *steady_kind_, positions, positions);
}

void KvCache::ClaimSteady(Holding& holding, Tokens tokens) const {
  holding.shapes[IndexOf(*steady_kind_)].length = CeilDiv(tokens, steady_kind_->block_size);
  SetThresholds(holding);
}

void KvCache::SetThresholds(Holding& holding) const {
  Tokens room = kNever;
  Tokens next_drop = kNever;
  const TableShape* shape = holding.shapes.data();
  for (const KindRules& kind : kinds_) {
    room = std::min(room, kind.Room(shape->length));
    next_drop = std::min(next_drop, kind.DroppedAt(shape->first));
    if (kind.keeps_resume_state())
      next_drop = std::min(next_drop, RoundUp(holding.computed + 1, alignment_));
    ++shape;
  }
  holding.room = room;
  holding.next_drop = next_drop;
}

void KvCache::SetNextPublish(Holding& holding) const {
  const Tokens named = RoundDown(std::min(holding.nameable, holding.hashable), alignment_);
  // The nodes of a radix tree are the pieces in which it was written, so it has no late names.
  const bool is_seen =
      style_ == CacheStyle::kRadix || named + smallest_block_ <= holding.path.shared_tokens();
  holding.next_publish = caching_ && is_seen ? named + alignment_ : kNever;
}

}  // namespace kvsim::internal
