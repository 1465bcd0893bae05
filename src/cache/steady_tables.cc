#include "cache/steady_tables.h"

#include <algorithm>
#include <cassert>
#include <utility>

#include "cache/postings.h"

namespace kvsim::internal {
namespace {

bool IsWindow(const KindRules& kind) { return kind.drops() && !kind.is_state(); }

const KindRules* OnlyWindowOf(std::span<const KindRules> kinds) {
  const auto window = std::ranges::find_if(kinds, IsWindow);
  const bool is_alone = std::ranges::count_if(kinds, &KindRules::drops) == 1;
  return window != kinds.end() && is_alone ? &*window : nullptr;
}

}  // namespace

SteadyTables::SteadyTables(const EngineConfig& config, std::span<const KindRules> kinds, Pool& pool,
                           UsageCounters& counters)
    : kinds_(kinds),
      pool_(pool),
      counters_(counters),
      in_flight_(config.scheduler.open_plans() - 1),
      caching_(config.cache.prefix_caching),
      has_drafts_(config.cache.speculation.drafts > 0),
      has_windows_(std::ranges::any_of(kinds, IsWindow)),
      window_(OnlyWindowOf(kinds)),
      leader_(FindLeader(config)),
      blocks_per_take_(leader_ != nullptr && leader_ != window_ ? leader_->groups : 0),
      rolling_(counts_takes() ? std::span<const KindRules>() : kinds) {
  if (caching_ && window_ != nullptr && window_->retention == Retention::kSliding &&
      (counts_takes() || counts_rolls())) {
    drops_.emplace(pool, *window_);
  }
}

// --- Takes

TokenCount SteadyTables::TakePeriod(const Paging& paging) {
  constexpr Tokens kLongest = 1 << 16;
  const auto full = std::ranges::find(paging.kinds, Retention::kFull, &GroupKind::retention);
  const Tokens block_size = (full != paging.kinds.end() ? *full : paging.kinds.front()).block_size;
  return block_size <= kLongest ? block_size : 1;
}

const KindRules* SteadyTables::FindLeader(const EngineConfig& config) const {
  const auto full = std::ranges::find(kinds_, Retention::kFull, &KindRules::retention);
  const KindRules* leader = full != kinds_.end() ? &*full : window_;
  const TokenCount period = TakePeriod(config.cache.paging);
  const bool gains_one = !has_drafts_ && config.scheduler.batching == Batching::kMixed;
  const auto follows = [&](const KindRules& kind) {
    if (kind.is_state()) return !kind.drops();
    if (kind.block_size != period || kind.output_window > 0) return false;
    if (kind.retention == Retention::kFull) return &kind == leader;
    if (kind.retention == Retention::kChunked) return gains_one && &kind == window_;
    // It drops a block in the very rounds in which it takes one.
    return gains_one && (kind.DroppedAt(0) + in_flight_) % period == 0;
  };
  return std::ranges::all_of(kinds_, follows) ? leader : nullptr;
}

Growth SteadyTables::GrowthOfWindows(const BlockTables& tables) const {
  if (window_ != nullptr) {
    const TableShape& shape = tables.shapes[IndexOf(*window_)];
    if (window_->retention == Retention::kChunked ||
        window_->DroppedAt(shape.first) + in_flight_ > shape.length * window_->block_size) {
      return Growth::kFills;
    }
  }
  const bool all_roll = std::ranges::all_of(
      kinds_, [&](const KindRules& kind) { return !kind.drops() || OnlyRolls(tables, kind); });
  return all_roll ? Growth::kRolls : Growth::kNone;
}

bool SteadyTables::OnlyRolls(const BlockTables& tables, const KindRules& kind) const {
  const TableShape& shape = tables.shapes[IndexOf(kind)];
  const TokenCount slots = shape.length * kind.block_size;
  if (kind.DroppedAt(shape.first) + in_flight_ != slots || kind.Room(shape.length) != slots)
    return false;
  // Whoever copies the prompt out reads how much of it is still held.
  if (tables.observer != nullptr && shape.first * kind.block_size < tables.prompt) return false;
  if (!tables.hashed[kind.first_group()].empty() &&
      !(drops_ && drops_->CanLog(tables, shape.first)))
    return false;
  const Range uncached = {std::max(shape.first, shape.cursor), kNever};
  return tables.reserved == 0 &&
         (!caching_ || kind.NextRetained(uncached, tables.boundaries).empty());
}

// REQUIRES: its window only rolls.
void SteadyTables::BeginDrops(BlockTables& tables, TokenCount computed) {
  if (!drops_ || tables.hashed[window_->first_group()].empty()) return;
  drops_->Begin(tables, tables.shapes[IndexOf(*window_)].length * window_->block_size - computed);
}

void SteadyTables::EndTakes(BlockTables& tables, TokenCount tokens) {
  if (drops_) drops_->End(tables);
  TableShape& shape = tables.shapes[IndexOf(*leader_)];
  const Position gained = leader_->LengthFor(shape.length, tokens) - shape.length;
  if (leader_ != window_) shape.length += gained;
  for (std::size_t i = 0; has_windows_ && i < kinds_.size(); ++i) {
    if (!kinds_[i].drops()) continue;
    if (tables.growth == Growth::kRolls) tables.shapes[i].first += gained;
    tables.shapes[i].length += gained;
  }
  if (has_drafts_) shape.for_drafts = shape.length - CeilDiv(tokens, leader_->block_size);
  tables.growth = Growth::kNone;
  tables.SetThresholds(kinds_);
}

BlockCount SteadyTables::Unclaimed(const BlockTables& tables, TokenCount tokens) const {
  const Position takes =
      CeilDiv(std::max<TokenCount>(tokens - tables.room, 0), leader_->block_size);
  return takes * (tables.growth == Growth::kFills ? blocks_per_take_ + blocks_per_fill()
                                                  : blocks_per_take_);
}

// With drafts, no token has reached the new positions yet.
inline void SteadyTables::PostTakes(UsageCounters& counters, std::int64_t takes) const {
  if (leader_ != window_) Post(counters, *leader_, takes, takes);
  if (has_drafts_) PostForDrafts(counters, *leader_, takes);
  if (!has_windows_) return;
  for (const KindRules& kind : kinds_) {
    if (kind.drops()) Post(counters, kind, takes, 0);
  }
}

void SteadyTables::PostReach(UsageCounters& counters, Position positions) const {
  PostForDrafts(counters, *leader_, -positions);
}

void SteadyTables::Take(std::int64_t takes, std::int64_t fills) {
  PostTakes(counters_, takes);
  BlockCount blocks = takes * blocks_per_take_;
  if (fills > 0) {
    Post(counters_, *window_, 0, fills);
    blocks += fills * blocks_per_fill();
  }
  pool_.Take(blocks);
}

UsageCounters SteadyTables::PerTake() const {
  UsageCounters change;
  PostTakes(change, 1);
  return change;
}

UsageCounters SteadyTables::PerFill() const {
  UsageCounters change;
  if (window_ != nullptr) Post(change, *window_, 0, 1);
  return change;
}

UsageCounters SteadyTables::PerReach() const {
  UsageCounters change;
  PostReach(change, 1);
  return change;
}

// --- Windows that roll between takes

// While a table rolls, the counters have it end with the block of its last computed token. That is
// one block less than it has if it has already rolled for the coming round.
void SteadyTables::BeginRolling(BlockTables& tables, TokenCount computed) {
  for (const KindRules& kind : kinds_) {
    if (!rolling_.Covers(IndexOf(kind)) || !OnlyRolls(tables, kind)) continue;
    TableShape& shape = tables.shapes[IndexOf(kind)];
    shape.is_rolling = true;
    rolling_.Count(IndexOf(kind), computed, 1);
    BeginDrops(tables, computed);
    Post(counters_, kind, CeilDiv(computed, kind.block_size) - shape.length, 0);
  }
  tables.SetThresholds(kinds_);
}

void SteadyTables::EndRolling(BlockTables& tables, TokenCount computed) {
  if (drops_) drops_->End(tables);
  for (const KindRules& kind : kinds_) {
    TableShape& shape = tables.shapes[IndexOf(kind)];
    if (!std::exchange(shape.is_rolling, false)) continue;
    rolling_.Count(IndexOf(kind), computed, -1);
    const Position counted = CeilDiv(computed, kind.block_size);
    const Position length = std::max(counted, shape.length);
    Post(counters_, kind, length - counted, 0);
    shape.first += length - std::exchange(shape.length, length);
  }
  tables.SetThresholds(kinds_);
}

void SteadyTables::Roll(std::int64_t rounds) {
  assert(rounds == 1 || rounds <= rolling_.QuietRounds());
  for (const KindRules& kind : kinds_) Post(counters_, kind, rolling_.Due(IndexOf(kind)), 0);
  rolling_.Advance(rounds);
}

}  // namespace kvsim::internal
