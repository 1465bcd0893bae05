#include "cache/kv_cache.h"

#include <algorithm>

namespace kvsim::internal {
namespace {

// A radix tree holds one group of full attention. Other layouts keep their own paging.
CacheStyle StyleOf(const CacheConfig& config) {
  const bool is_plain =
      config.paging.groups() == 1 && config.paging.kinds[0].retention == Retention::kFull;
  return config.style == CacheStyle::kRadix && !is_plain ? CacheStyle::kComputed : config.style;
}

PoolShape ShapeOf(const CacheConfig& config) {
  PoolShape shape = {
      .capacity = config.blocks ? *config.blocks - 1 : kMaxPoolBytes / config.paging.block_bytes,
      .unbounded = !config.blocks,
      .whole_leaves = StyleOf(config) == CacheStyle::kRadix};
  for (const GroupKind& kind : config.paging.kinds) {
    shape.block_sizes.insert(shape.block_sizes.end(), kind.groups, kind.block_size);
  }
  return shape;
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

Blocks HeldPerGroup(const KindRules& kind, const TableShape& shape) {
  return kind.is_state() ? std::ssize(shape.states) : shape.length - shape.first;
}

}  // namespace

KvCache::KvCache(const CacheConfig& config, const HoldingLimits& limits,
                 std::unique_ptr<EvictionPolicy> eviction)
    : kinds_(KindRules::OfAll(config, limits)),
      alignment_(config.paging.alignment),
      caching_(config.prefix_caching),
      style_(StyleOf(config)),
      pool_(ShapeOf(config), std::move(eviction)),
      rates_{.per_block = config.paging.block_bytes} {
  int changing = 0;
  for (const KindRules& kind : kinds_) {
    if (!kind.is_state()) rates_.per_token += kind.payload;
    if (kind.retention == Retention::kFull) steady_kind_ = &kind;
    changing += kind.retention == Retention::kFull || kind.drops() ? 1 : 0;
    smallest_block_ = std::min(smallest_block_, kind.block_size);
  }
  if (changing != 1) steady_kind_ = nullptr;
}

void KvCache::Refresh(const PrefixMatch& match) {
  if (match.tokens() == 0) return;
  NamedBlocks hit;
  hit.Attach(pool_, match.cover(0), kinds_[0].Attached(match.tokens()), Use::kNo);
  hit.ReleaseBelow(pool_, kNever);
}

Blocks KvCache::NewBlocks(Tokens hit, Tokens tokens) const {
  Blocks total = 0;
  for (const KindRules& kind : kinds_) {
    total += kind.groups * kind.NewBlocks(hit / kind.block_size, CeilDiv(tokens, kind.block_size));
  }
  return total;
}

Blocks KvCache::NewBlocksCapped(Tokens hit, Tokens tokens) const {
  Blocks total = 0;
  for (const KindRules& kind : kinds_) {
    total += kind.groups * kind.NewBlocks(hit / kind.block_size, kind.CappedLength(tokens));
  }
  return total;
}

bool KvCache::HitsUnwrittenState(const Path& path, Tokens hit) const {
  return !states_named_.empty() && hit > 0 &&
         std::ranges::count(states_named_, std::pair(path.ChainAt(hit - 1), hit - 1)) > 0;
}

void KvCache::Start(Holding& holding, const PrefixMatch& match, Tokens prompt, Tokens loaded) {
  holding.shapes.resize(kinds_.size());
  holding.named.resize(kinds_.back().end_group());
  holding.boundaries = {RoundDown(prompt - 1, alignment_), match.junction()};
  holding.started = holding.admission = ++admissions_;
  holding.nameable = match.tokens();
  TableShape* shape = holding.shapes.data();
  for (const KindRules& kind : kinds_) {
    const Range attached = kind.Attached(match.tokens(), loaded);
    shape->first = attached.begin;
    shape->length = shape->cursor = attached.end;
    if (!attached.empty()) {
      if (kind.is_state()) shape->states.push_back(attached.begin);
      for (int group = kind.first_group(); group < kind.end_group(); ++group) {
        holding.named[group].Attach(pool_, match.cover(group), attached);
      }
    }
    Post(books_, kind, attached.end, attached.size());
    ++shape;
  }
  SetThresholds(holding);
  SetNextPublish(holding);
}

void KvCache::Reserve(Holding& holding, Blocks count) {
  pool_.Take(count);
  holding.reserved += count;
  books_.reserved += count;
}

KvCache::LoadNeed KvCache::NeedToLoad(const PrefixMatch& match, Tokens loaded, Tokens known) const {
  LoadNeed need;
  for (const KindRules& kind : kinds_) {
    const Range attached = kind.Attached(match.tokens(), loaded);
    Blocks idle = 0;
    for (int group = kind.first_group(); !attached.empty() && group < kind.end_group(); ++group)
      idle += match.cover(group).CountIdle(attached);
    need.blocks +=
        idle + kind.groups * kind.NewBlocks(attached.end, CeilDiv(loaded, kind.block_size));
    need.prompt_blocks +=
        idle + kind.groups * kind.NewBlocks(attached.end, kind.CappedLength(known));
  }
  return need;
}

void KvCache::StartLoad(Holding& holding, const PrefixMatch& match, Tokens prompt, Tokens loaded) {
  Start(holding, match, prompt, loaded);
  TakeBlocks(holding, loaded);
  BookAsReserved(holding, 1);
}

void KvCache::EndLoad(Holding& holding) {
  BookAsReserved(holding, -1);
  holding.admission = ++admissions_;
}

void KvCache::BookAsReserved(const Holding& holding, int sign) {
  const TableShape* shape = holding.shapes.data();
  for (const KindRules& kind : kinds_) {
    Post(books_, kind, -sign * shape->length, -sign * HeldPerGroup(kind, *shape));
    ++shape;
  }
  books_.reserved += sign * BlocksHeld(holding);
}

void KvCache::DropBlocks(Holding& holding, Tokens settled) {
  Tokens next_drop = kNever;
  TableShape* shape = holding.shapes.data();
  for (const KindRules& kind : kinds_) {
    if (settled >= kind.DroppedAt(shape->first))
      DropBelow(holding, kind, *shape, kind.Dropped(settled));
    next_drop = std::min(next_drop, kind.DroppedAt(shape++->first));
  }
  holding.next_drop = next_drop;
}

inline void KvCache::DropBelow(Holding& holding, const KindRules& kind, TableShape& shape,
                               Position end) {
  if (shape.cursor < end) NameKind(holding, kind, shape);
  const Blocks before = HeldPerGroup(kind, shape);
  shape.first = end;
  if (kind.is_state()) std::erase_if(shape.states, [&](Position held) { return held < end; });
  const Blocks dropped = before - HeldPerGroup(kind, shape);
  for (int group = kind.first_group(); group < kind.end_group(); ++group) {
    pool_.Free(dropped - holding.named[group].ReleaseBelow(pool_, end));
  }
  Post(books_, kind, 0, -dropped);
}

Blocks KvCache::Shortfall(const Holding& holding, Tokens tokens) const {
  if (tokens <= holding.room) return 0;
  Blocks needed = 0;
  const TableShape* shape = holding.shapes.data();
  for (const KindRules& kind : kinds_) {
    const Position length = shape++->length;
    needed += kind.groups * kind.NewBlocks(length, kind.LengthFor(length, tokens));
  }
  return std::max<Blocks>(needed - holding.reserved, 0);
}

Blocks KvCache::ShortfallCapped(const Holding& holding, Tokens tokens) const {
  Blocks total = 0;
  const TableShape* shape = holding.shapes.data();
  for (const KindRules& kind : kinds_)
    total += kind.groups * kind.NewBlocks(shape++->length, kind.CappedLength(tokens));
  return std::max<Blocks>(total - holding.reserved, 0);
}

bool KvCache::TakeBlocks(Holding& holding, Tokens tokens) {
  const bool surely_fits =
      tokens - holding.room <= smallest_block_ && std::ssize(holding.named) <= pool_.available();
  if (!surely_fits && Shortfall(holding, tokens) > pool_.available()) return false;

  const Blocks references = books_.references;
  Tokens room = kNever;
  TableShape* shape = holding.shapes.data();
  for (const KindRules& kind : kinds_) {
    const Position length = kind.LengthFor(shape->length, tokens);
    if (length > shape->length) {
      if (kind.is_state()) shape->states.push_back(length - 1);
      Post(books_, kind, length - shape->length, kind.NewBlocks(shape->length, length));
    }
    shape++->length = length;
    room = std::min(room, length * kind.block_size);
  }
  holding.room = room;

  const Blocks needed = books_.references - references;
  const Blocks from_reserve = std::min(needed, holding.reserved);
  holding.reserved -= from_reserve;
  books_.reserved -= from_reserve;
  pool_.Take(needed - from_reserve);
  return true;
}

void KvCache::Publish(Holding& holding) {
  TableShape* shape = holding.shapes.data();
  for (const KindRules& kind : kinds_) NameKind(holding, kind, *shape++);
  SetNextPublish(holding);
}

void KvCache::NameKind(Holding& holding, const KindRules& kind, TableShape& shape) {
  if (!caching_) return;
  const Position end = RoundDown(holding.nameable, alignment_) / kind.block_size;
  const Range passed = {std::max(shape.cursor, shape.first), end};
  shape.cursor = end;
  if (!kind.is_state()) {
    NameRange(holding, kind, passed);
    return;
  }
  for (const Position held : shape.states)
    NameRange(holding, kind, passed.Within({held, held + 1}));
}

void KvCache::NameRange(Holding& holding, const KindRules& kind, Range range) {
  while (!range.empty()) {
    const Range named = kind.NextNamed(range, holding.boundaries);
    if (named.empty()) return;
    for (int group = kind.first_group(); group < kind.end_group(); ++group) {
      NamedBlocks& table = holding.named[group];
      if (style_ == CacheStyle::kRadix) {
        scratch_cover_.Find(pool_, holding.path, group, named);
        table.Merge(pool_, holding.path, group, scratch_cover_, named, holding.started);
      } else {
        table.Name(pool_, holding.path, group, named, holding.started);
      }
    }
    if (kind.is_state() && style_ == CacheStyle::kPlanned) {
      const Tokens last_token = named.end * kind.block_size - 1;
      states_named_.emplace_back(holding.path.ChainAt(last_token), last_token);
    }
    range.begin = named.end;
  }
}

void KvCache::Release(Holding& holding) {
  TableShape* shape = holding.shapes.data();
  for (const KindRules& kind : kinds_) {
    DropBelow(holding, kind, *shape, shape->length);
    Post(books_, kind, -shape->length, 0);
    ++shape;
  }
  pool_.Free(holding.reserved);
  books_.reserved -= std::exchange(holding.reserved, 0);
}

Blocks KvCache::BlocksHeld(const Holding& holding) const {
  Blocks total = holding.reserved;
  const TableShape* shape = holding.shapes.data();
  for (const KindRules& kind : kinds_) total += kind.groups * HeldPerGroup(kind, *shape++);
  return total;
}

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
  holding.shapes[steady_kind_ - kinds_.data()].length = CeilDiv(tokens, steady_kind_->block_size);
  SetThresholds(holding);
}

void KvCache::SetThresholds(Holding& holding) const {
  Tokens room = kNever;
  Tokens next_drop = kNever;
  const TableShape* shape = holding.shapes.data();
  for (const KindRules& kind : kinds_) {
    room = std::min(room, shape->length * kind.block_size);
    next_drop = std::min(next_drop, kind.DroppedAt(shape->first));
    ++shape;
  }
  holding.room = room;
  holding.next_drop = next_drop;
}

void KvCache::SetNextPublish(Holding& holding) const {
  const Tokens named = RoundDown(holding.nameable, alignment_);
  // The nodes of a radix tree are the pieces in which it was written, so it has no late names.
  const bool is_seen =
      style_ == CacheStyle::kRadix || named + smallest_block_ <= holding.path.shared_tokens();
  holding.next_publish = caching_ && is_seen ? named + alignment_ : kNever;
}

}  // namespace kvsim::internal
