#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

#include "base/count.h"
#include "cache/block_tables.h"
#include "cache/drop_log.h"
#include "cache/kind_rules.h"
#include "cache/pool.h"
#include "cache/rolling_windows.h"
#include "cache/usage_counters.h"
#include "kvsim/engine_config.h"

namespace kvsim::internal {

// Grows the tables of many decoding requests at once, without saying whose the blocks are.
//
// Where all tables that grow have one block size, they gain a position in the same round: a *take*.
// A full table then takes a block. A window either *rolls*, giving up a block for the one that it
// takes, or still *fills*. Takes are only counted. Where block sizes differ, a request is visited
// for its full tables, and only the windows that roll more often are counted.
class SteadyTables {
 public:
  SteadyTables(const EngineConfig& config, std::span<const KindRules> kinds, Pool& pool,
               UsageCounters& counters);

  // Drops the hashed blocks of windows that roll, when it is told of their turn. Null unless just
  // one kind drops blocks, and can roll.
  DropLog* drop_log() { return drops_ ? &*drops_ : nullptr; }

  // To be called after each round, or after as many as QuietRounds().
  void Advance(std::int64_t rounds) {
    if (!rolling_.empty()) Roll(rounds);
    if (drops_) drops_->Advance(rounds);
  }
  // The coming rounds in which neither Advance nor a drop changes a counter.
  std::int64_t QuietRounds() const {
    return std::min(rolling_.empty() ? kNever : rolling_.QuietRounds(),
                    drops_ ? drops_->QuietRounds() : kNever);
  }

  // --- Takes

  // The tokens from one take to the next, if they are counted; else 1.
  static TokenCount TakePeriod(const Paging& paging);
  bool counts_takes() const { return leader_ != nullptr; }
  // What a take needs of the pool; and what it needs besides if the window fills, or is logged.
  BlockCount blocks_per_take() const { return blocks_per_take_; }
  BlockCount blocks_per_fill() const { return window_ != nullptr ? window_->groups : 0; }

  // kNone if the request's tables will do more than that. REQUIRES: counts_takes().
  Growth GrowthOf(const BlockTables& tables) const {
    if (tables.reserved > 0) return Growth::kNone;
    return has_windows_ ? GrowthOfWindows(tables) : Growth::kRolls;
  }
  // Counts its takes from the coming round on, before which it has `computed` tokens. If it fills,
  // that must end before it has settled tables.next_drop.
  void BeginTakes(BlockTables& tables, Growth growth, TokenCount computed) {
    tables.growth = growth;
    if (drops_ && growth == Growth::kRolls) BeginDrops(tables, computed);
  }
  // Enters them in its tables. Its latest step was planned up to `tokens`.
  void EndTakes(BlockTables& tables, TokenCount tokens);
  // The blocks that this would add.
  BlockCount Unclaimed(const BlockTables& tables, TokenCount tokens) const;

  // Carries out `takes`, of which `fills` fill.
  void Take(std::int64_t takes, std::int64_t fills);
  // Tokens have reached that many positions which were taken for drafts.
  void Reach(Position positions) { PostReach(counters_, positions); }
  // What one of each adds to the counters.
  UsageCounters PerTake() const;
  UsageCounters PerFill() const;
  UsageCounters PerReach() const;

  // --- Windows that roll between takes

  bool counts_rolls() const { return rolling_.covers_any(); }
  // Leaves those of its tables that only roll to Advance, and sets its thresholds by the rest.
  // REQUIRES: until EndRolling it gains one token in each round. In both calls it has `computed`
  // before the coming round.
  void BeginRolling(BlockTables& tables, TokenCount computed);
  void EndRolling(BlockTables& tables, TokenCount computed);

 private:
  std::size_t IndexOf(const KindRules& kind) const { return &kind - kinds_.data(); }
  const KindRules* FindLeader(const EngineConfig& config) const;
  Growth GrowthOfWindows(const BlockTables& tables) const;
  bool OnlyRolls(const BlockTables& tables, const KindRules& kind) const;
  void BeginDrops(BlockTables& tables, TokenCount computed);
  void PostTakes(UsageCounters& counters, std::int64_t takes) const;
  void PostReach(UsageCounters& counters, Position positions) const;
  void Roll(std::int64_t rounds);

  const std::span<const KindRules> kinds_;
  Pool& pool_;
  UsageCounters& counters_;
  const TokenCount in_flight_;  // of a request that rolls, when its next step is planned
  const bool caching_;
  const bool has_drafts_;
  const bool has_windows_;
  const KindRules* const window_;  // the only kind that drops blocks, if that is no state
  const KindRules* const leader_;  // the full kind, or else window_; null if takes are not counted
  const BlockCount blocks_per_take_;
  RollingWindows rolling_;
  std::optional<DropLog> drops_;
};

}  // namespace kvsim::internal
