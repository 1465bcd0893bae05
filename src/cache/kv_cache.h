#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "base/count.h"
#include "cache/block_tables.h"
#include "cache/detached_checkpoints.h"
#include "cache/drop_log.h"
#include "cache/kind_rules.h"
#include "cache/pool.h"
#include "cache/prefix_history.h"
#include "cache/prefix_match.h"
#include "cache/rolling_windows.h"
#include "cache/shared_windows.h"
#include "cache/superseded_states.h"
#include "cache/usage_counters.h"
#include "kvsim/engine_config.h"

namespace kvsim::internal {

// One that leaves for good will not look up its own private blocks again.
enum class Leaving : bool { kForNow, kForGood };
enum class GroupOrder : bool { kFirstFirst, kLastFirst };

// One replica's paged KV cache: the pool, and the rules by which requests take, cache and drop its
// blocks. Knows nothing of queues or time. Mirrors vLLM's KVCacheManager.
//
// Token counts never include the lookahead of speculation: the cache adds it where it applies.
class KvCache {
 public:
  KvCache(const EngineConfig& config, std::unique_ptr<EvictionPolicy> eviction);

  Pool& pool() { return pool_; }
  const Pool& pool() const { return pool_; }
  std::span<const KindRules> kinds() const { return kinds_; }
  const PrefixHistory& history() const { return history_; }

  // --- The ledger

  UsageCounters counters() const {
    const ByteCount in_windows = windows_.overlap().bytes;
    UsageCounters counters = counters_;
    counters.reserved += checkpoints_.kept();
    counters.repeated = pool_.repeated().blocks;
    counters.repeated_slots = pool_.repeated().slots;
    counters.repeated_logical = pool_.repeated().logical + in_windows;
    return counters;
  }
  ByteRates rates() const { return rates_; }
  PoolCounts counts() const {
    return {pool_.held(), pool_.cached(), pool_.shape().unbounded ? BlockCount() : pool_.free()};
  }
  // To be called after each plan for every running request, unless it gains one token in each
  // round of AdvanceSteady.
  void SetComputed(BlockTables& tables, TokenCount computed) {
    windows_.SetComputed(tables, computed);
    if (has_drafts_ || has_windows_) Recount(tables);
  }
  void AdvanceSteady(std::int64_t rounds) {
    windows_.Advance(rounds);
    if (!rolling_.empty()) Roll(rounds);
    if (drops_) drops_->Advance(rounds);
  }
  // How the counters change in each of the next `rounds` of AdvanceSteady, blocks aside.
  struct SteadyTrend {
    ByteCount repeated_per_round;  // of UsageCounters::repeated_logical
    std::int64_t rounds = kNever;
  };
  SteadyTrend Trend() const {
    const SharedWindows::Overlap& overlap = windows_.overlap();
    return {overlap.per_round,
            rolling_.empty() ? overlap.rounds : std::min(overlap.rounds, rolling_.QuietRounds())};
  }

  // --- A plan

  void BeginPlan() {
    ++plan_;
    states_cached_.clear();
  }
  // The checkpoints that its step writes outside any table are let go once `steps` steps have
  // settled, and count as reserved until then.
  void EndPlan(std::int64_t steps) {
    if (!checkpoints_.empty()) checkpoints_.EndPlan(pool_, steps);
  }
  BlockCount CheckpointsPlanned(const BlockTables& tables) const {
    return checkpoints_.PlannedFor(tables);
  }
  // Returns whether that let go of any checkpoint.
  bool SettleStep() { return !checkpoints_.empty() && checkpoints_.SettleStep(pool_); }

  // --- Starting a request

  void Lookup(const Path& path, TokenCount limit, PrefixMatch& match) const {
    match.Find(pool_, kinds_, alignment_, path, caching_ ? limit : TokenCount());
  }
  // See PrefixMatch::FindForEachKind.
  [[nodiscard]] bool LookupEachKind(const Path& path, TokenCount limit, PrefixMatch& match) const {
    return match.FindForEachKind(pool_, kinds_, alignment_, path, caching_ ? limit : TokenCount());
  }
  // Whether the hit ends in a state that this plan has cached, and that is not written yet.
  bool HitsUnwrittenState(const Path& path, const PrefixMatch& match) const;
  // Whether the last chunk of a prefill saves its last cacheable state on the way, and so need not
  // be cut there.
  bool SavesStateWithin(const Chunk& chunk) const;

  // The available blocks that a request takes, the idle ones of its hit included; and the same as
  // the whole-prompt check counts them, which caps windows.
  struct Need {
    BlockCount blocks = 0;
    BlockCount prompt_blocks = 0;
  };
  // REQUIRES: chunk.from is the hit.
  Need NeedToStart(const PrefixMatch& match, const Chunk& chunk) const;
  // Attaches to the hit. REQUIRES: `match` is current for tables.path, and nothing is held.
  void Start(BlockTables& tables, const PrefixMatch& match, TokenCount prompt, TokenCount known);
  // REQUIRES: count <= pool().available().
  void Reserve(BlockTables& tables, BlockCount count);

  // --- Transfers

  // To extend a hit from elsewhere. `rest` is what the request has to compute afterwards.
  Need NeedToLoad(const PrefixMatch& match, const Chunk& rest) const;
  // Attaches to what is still read of the hit at rest.from, takes the blocks up to there,
  // and parks the request until EndLoad.
  void StartLoad(BlockTables& tables, const PrefixMatch& match, const Chunk& rest);
  void EndLoad(BlockTables& tables);
  // While a request is parked, all that it holds counts as reserved.
  void Park(BlockTables& tables);
  void Unpark(BlockTables& tables);

  // --- Running it

  // Lets go of the blocks that `settled` tokens have left behind.
  void Drop(BlockTables& tables, TokenCount settled) {
    if (settled >= tables.next_drop) DropBlocks(tables, settled);
  }
  // The blocks that Grow would take from the pool.
  BlockCount Shortfall(const BlockTables& tables, TokenCount tokens) const;
  // The same as the whole-prompt check counts them, with `drafts` more in attention tables.
  BlockCount ShortfallCapped(const BlockTables& tables, TokenCount tokens,
                             TokenCount drafts = 0) const;
  // At least what Grow takes for `requests` that compute `tokens` more between them, and cheaper.
  BlockCount MostBlocksToGrow(std::int64_t requests, TokenCount tokens) const {
    return requests * most_per_growth_ + (tokens >> smallest_block_bits_) * groups_;
  }
  // Makes the tables cover `tokens`. Returns false, and changes nothing, if the pool cannot.
  [[nodiscard]] bool Grow(BlockTables& tables, TokenCount tokens) {
    return tokens <= tables.room || TryGrow(tables, tokens);
  }
  // Caches the full blocks below `tokens`, as far as the `known` tokens give their hashes. Nobody
  // else can hit a request's private blocks, so those are cached late, when they are let go.
  void CacheBlocks(BlockTables& tables, TokenCount tokens, TokenCount known = kNever) {
    tables.cacheable = std::max(tables.cacheable, tokens);
    tables.hashable = known - pool_.shape().hash_lookahead;
    if (tokens >= tables.next_shared) CacheShared(tables);
  }
  // To be called before Release. Caches the state that a next turn can resume from and, if the
  // request has `finished` its output, demotes the states that its session has outgrown.
  void Retire(BlockTables& tables, TokenCount settled, TokenCount known, bool finished);
  void Release(BlockTables& tables, Leaving leaving = Leaving::kForNow,
               GroupOrder order = GroupOrder::kFirstFirst);
  BlockCount BlocksHeld(const BlockTables& tables) const;

  // --- Growing many requests at once

  // The only kind that holds more as a request decodes, if any other either stays as it is, or is a
  // window that drops a block in the very rounds in which both take one. Else null.
  const KindRules* steady_kind() const { return steady_kind_; }
  bool has_windows() const { return has_windows_; }
  // Whether all that the request's tables will do is to gain positions, each time taking blocks
  // from the pool for the steady kind alone. `in_flight` is as in BeginRolling.
  bool GrowsSteadily(const BlockTables& tables, TokenCount in_flight) const;
  // Whether making room for `tokens` could leave more blocks free than there were.
  static bool MayFreeBlocks(const BlockTables& tables, TokenCount settled, TokenCount tokens) {
    return settled > tables.next_drop ||
           (settled == tables.next_drop && (tokens <= tables.room || tables.reserved > 0));
  }
  // What it adds to the counters when tables of the steady kind gain `positions`; and when tokens
  // reach that many which were taken for drafts.
  UsageCounters SteadyGrowth(Position positions) const;
  UsageCounters SteadyReach(Position positions) const;
  // The same two, done without saying whose the blocks are.
  void TakeSteady(Position positions);
  void ReachSteady(Position positions);
  // Leaves the request's tables to those, from the coming round on, before which it has `computed`.
  void BeginSteady(BlockTables& tables, TokenCount computed);
  // Enters what they did for the request in its table. Its latest step was planned up to `tokens`.
  void ClaimSteady(BlockTables& tables, TokenCount tokens);

  // Leaves those of its tables that only roll to AdvanceSteady, and sets its thresholds by the
  // rest. REQUIRES: until EndRolling it gains one token in each round, and has `in_flight` tokens
  // open when that is planned. In both calls it has `computed` before the coming round.
  void BeginRolling(BlockTables& tables, TokenCount computed, TokenCount in_flight);
  void EndRolling(BlockTables& tables, TokenCount computed);
  bool has_rolling_kind() const { return rolling_.covers_any(); }

  // Drops the hashed blocks of windows that roll in either way, when it is told of their turn. Null
  // unless just one kind drops blocks, and can roll.
  DropLog* drop_log() { return drops_ ? &*drops_ : nullptr; }
  // Gives the request's windows the hashes that they would get late, which the log needs.
  void CacheWindows(BlockTables& tables);

 private:
  class WhileUnparked;

  void Attach(BlockTables& tables, const PrefixMatch& match, const Chunk& start, TokenCount loaded);
  void SetRepeats(const KindRules& kind);
  void Recount(BlockTables& tables);
  void CountTables(const BlockTables& tables, int sign);
  void DropBlocks(BlockTables& tables, TokenCount settled);
  void DropBelow(BlockTables& tables, const KindRules& kind, TableShape& shape, Position end);
  bool TryGrow(BlockTables& tables, TokenCount tokens);
  void Extend(BlockTables& tables, TokenCount tokens, bool is_load);
  void WriteCheckpoints(BlockTables& tables, const Chunk& chunk);
  void CacheShared(BlockTables& tables);
  Position CacheableEnd(const BlockTables& tables, const KindRules& kind) const;
  Position SharedEnd(const BlockTables& tables, const KindRules& kind) const;
  void CacheKind(BlockTables& tables, const KindRules& kind, TableShape& shape,
                 Position limit = kNever);
  void CacheRetained(BlockTables& tables, const KindRules& kind, Range range);
  void CacheRange(BlockTables& tables, const KindRules& kind, Range range,
                  bool is_detached = false);
  SupersededStates::Hash HashOf(const Path& path, const KindRules& kind, Position position) const;
  std::int64_t OwnerIn(const BlockTables& tables, int group) const {
    return windows_.HasWindow(group) ? tables.started : 0;
  }
  std::size_t IndexOf(const KindRules& kind) const { return &kind - kinds_.data(); }
  void PostGrowth(UsageCounters& counters, Position positions) const;
  bool OnlyRolls(const BlockTables& tables, const KindRules& kind, TokenCount in_flight) const;
  void Roll(std::int64_t rounds);
  void SetThresholds(BlockTables& tables) const;
  void SetNextShared(BlockTables& tables) const;

  std::vector<KindRules> kinds_;
  EngineRules rules_;
  TokenCount alignment_;
  BlockCount rings_;
  bool caching_;
  bool caches_planned_;  // blocks are cached before they are written
  Pool pool_;
  mutable SharedWindows windows_;  // measures only when the counters are read
  RollingWindows rolling_;
  std::optional<DropLog> drops_;
  PrefixHistory history_;
  std::vector<SupersededStates> superseded_;  // by group, where states are demoted
  ByteRates rates_;
  bool has_drafts_;
  bool has_windows_ = false;
  bool has_states_ = false;
  const KindRules* steady_kind_ = nullptr;
  TokenCount smallest_block_ = kNever;
  int smallest_block_bits_ = 0;  // of the largest power of two that is no larger
  int groups_;
  BlockCount most_per_growth_;  // beyond a block in each group for each whole smallest block

  UsageCounters counters_;
  std::int64_t admissions_ = 0;
  std::int64_t plan_ = 0;
  std::vector<SupersededStates::Hash> states_cached_;  // in this plan
  DetachedCheckpoints checkpoints_;
};

}  // namespace kvsim::internal
