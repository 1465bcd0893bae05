#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <span>
#include <utility>
#include <vector>

#include "base/count.h"
#include "cache/block_tables.h"
#include "cache/detached_checkpoints.h"
#include "cache/kind_rules.h"
#include "cache/pool.h"
#include "cache/prefix_history.h"
#include "cache/prefix_match.h"
#include "cache/shared_windows.h"
#include "cache/steady_tables.h"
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
    if (has_output_window_)
      counters.unstored = counters.holes;  // its payload is that of all tokens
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
    steady_.Advance(rounds);
  }
  // How the counters change in each of the next `rounds` of AdvanceSteady, blocks aside.
  struct SteadyTrend {
    ByteCount repeated_per_round;  // of UsageCounters::repeated_logical
    std::int64_t rounds = kNever;
  };
  SteadyTrend Trend() const {
    const SharedWindows::Overlap& overlap = windows_.overlap();
    return {overlap.per_round, std::min(overlap.rounds, steady_.QuietRounds())};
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
  // Attaches to the hit, which this plan extends by the `first` chunk.
  // REQUIRES: `match` is current for tables.path, and nothing is held.
  void Start(BlockTables& tables, const PrefixMatch& match, const Chunk& first) {
    Attach(tables, match, first, /*loaded=*/0);
  }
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

  SteadyTables& steady() { return steady_; }
  const SteadyTables& steady() const { return steady_; }
  // Gives the request's window the hashes that it would get late, so that its drops can be logged.
  void CacheWindow(BlockTables& tables) {
    if (const DropLog* log = steady_.drop_log())
      CacheKind(tables, log->kind(), tables.shapes[IndexOf(log->kind())]);
  }
  // As SteadyTables::EndTakes.
  void EndTakes(BlockTables& tables, TokenCount tokens) {
    if (has_drafts_) windows_.SetComputed(tables, tokens);
    steady_.EndTakes(tables, tokens);
  }
  bool has_windows() const { return has_windows_; }
  // Whether making room for `tokens` could leave more blocks free than there were.
  bool MayFreeBlocks(const BlockTables& tables, TokenCount settled, TokenCount tokens) const {
    return settled > tables.next_drop ||
           (settled == tables.next_drop &&
            (tokens <= tables.room || tables.reserved > 0 || has_chunks_));
  }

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
  void SetNextShared(BlockTables& tables) const;

  std::vector<KindRules> kinds_;
  EngineRules rules_;
  TokenCount alignment_;
  BlockCount rings_;
  bool caching_;
  bool caches_planned_;  // blocks are cached before they are written
  Pool pool_;
  mutable SharedWindows windows_;  // measures only when the counters are read
  PrefixHistory history_;
  std::vector<SupersededStates> superseded_;  // by group, where states are demoted
  ByteRates rates_;
  bool has_drafts_;
  bool has_output_window_;
  bool has_windows_ = false;
  bool has_chunks_ = false;
  bool has_states_ = false;
  TokenCount smallest_block_ = kNever;
  int smallest_block_bits_ = 0;  // of the largest power of two that is no larger
  int groups_;
  BlockCount most_per_growth_;  // beyond a block in each group for each whole smallest block

  UsageCounters counters_;
  SteadyTables steady_;
  std::int64_t admissions_ = 0;
  std::int64_t plan_ = 0;
  std::vector<SupersededStates::Hash> states_cached_;  // in this plan
  DetachedCheckpoints checkpoints_;
};

}  // namespace kvsim::internal
