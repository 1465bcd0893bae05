#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <span>
#include <utility>
#include <vector>

#include "cache/books.h"
#include "cache/holding.h"
#include "cache/kind_rules.h"
#include "cache/pool.h"
#include "cache/prefix_history.h"
#include "cache/prefix_match.h"
#include "cache/shared_windows.h"
#include "cache/superseded_states.h"
#include "kvsim/engine_config.h"

namespace kvsim::internal {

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
  CacheStyle style() const { return style_; }
  const PrefixHistory& history() const { return history_; }

  // --- The ledger

  Books books() const;
  ByteRates rates() const { return rates_; }
  PoolCounts counts() const {
    return {pool_.held(), pool_.cached(), pool_.shape().unbounded ? 0 : pool_.free()};
  }
  // To be called after each plan for every running request, unless it gains one token in each
  // round of AdvanceSteady.
  void SetComputed(Holding& holding, Tokens computed) {
    windows_.SetComputed(holding, computed);
    if (has_drafts_ || has_windows_) Rebook(holding);
  }
  void AdvanceSteady(std::int64_t rounds) { windows_.Advance(rounds); }
  // How the books change in each of the next `rounds` of AdvanceSteady, blocks aside.
  struct SteadyTrend {
    Books per_round;
    std::int64_t rounds = kNever;
  };
  SteadyTrend Trend() const;

  // --- A plan

  void BeginPlan() {
    ++plan_;
    states_named_.clear();
  }
  // Lets go of the checkpoints that this plan's step writes outside any table.
  void EndPlan() {
    if (!checkpointing_.empty()) ReleaseCheckpoints();
  }

  // --- Starting a request

  void Lookup(const Path& path, Tokens limit, PrefixMatch& match) const {
    match.Find(pool_, kinds_, alignment_, path, caching_ ? limit : 0);
  }
  // See PrefixMatch::FindForEachKind.
  [[nodiscard]] bool LookupEachKind(const Path& path, Tokens limit, PrefixMatch& match) const {
    return match.FindForEachKind(pool_, kinds_, alignment_, path, caching_ ? limit : 0);
  }
  // Makes the hit count as just used, as a look-up does in a radix tree. Outdates `match`.
  void Refresh(const PrefixMatch& match);
  // Whether the hit ends in a state that this plan has cached, and that is not written yet.
  bool HitsUnwrittenState(const Path& path, const PrefixMatch& match) const;
  // Whether the last chunk of a prefill saves its last cacheable state on the way, and so need not
  // be cut there.
  bool SavesStateWithin(const Chunk& chunk) const;

  // The available blocks that a request takes, the idle ones of its hit included; and the same as
  // the whole-prompt check counts them, which caps windows.
  struct Need {
    Blocks blocks = 0;
    Blocks prompt_blocks = 0;
  };
  // REQUIRES: chunk.from is the hit.
  Need NeedToStart(const PrefixMatch& match, const Chunk& chunk) const;
  // Attaches to the hit. REQUIRES: `match` is current for holding.path, and nothing is held.
  void Start(Holding& holding, const PrefixMatch& match, Tokens prompt, Tokens known);
  // REQUIRES: count <= pool().available().
  void Reserve(Holding& holding, Blocks count);

  // --- Transfers

  // To extend a hit to `loaded` tokens from elsewhere.
  Need NeedToLoad(const PrefixMatch& match, Tokens loaded, Tokens known) const;
  // Attaches to what is still read of the hit after `loaded` tokens, takes the blocks up to there,
  // and parks the request until EndLoad.
  void StartLoad(Holding& holding, const PrefixMatch& match, Tokens prompt, Tokens loaded);
  void EndLoad(Holding& holding);
  // While a request is parked, all that it holds counts as reserved.
  void Park(Holding& holding);
  void Unpark(Holding& holding);

  // --- Running it

  // Lets go of the blocks that `settled` tokens have left behind.
  void Drop(Holding& holding, Tokens settled) {
    if (settled >= holding.next_drop) DropBlocks(holding, settled);
  }
  // The blocks that Grow would take from the pool.
  Blocks Shortfall(const Holding& holding, Tokens tokens) const;
  // The same as the whole-prompt check counts them, with `drafts` more in attention tables.
  Blocks ShortfallCapped(const Holding& holding, Tokens tokens, Tokens drafts = 0) const;
  // Makes the tables cover `tokens`. Returns false, and changes nothing, if the pool cannot.
  [[nodiscard]] bool Grow(Holding& holding, Tokens tokens) {
    return tokens <= holding.room || TryGrow(holding, tokens);
  }
  // Caches the full blocks below `tokens`, as far as the `known` tokens give their hashes. Nobody
  // else can hit a request's private blocks, so those are cached late, when they are let go.
  void Name(Holding& holding, Tokens tokens, Tokens known = kNever) {
    holding.nameable = std::max(holding.nameable, tokens);
    holding.hashable = known - pool_.shape().hash_lookahead;
    if (tokens >= holding.next_publish) Publish(holding);
  }
  // To be called before Release. Caches the state that a next turn can resume from and, if the
  // request has `finished` its output, demotes the states that its session has outgrown.
  void Retire(Holding& holding, Tokens settled, Tokens known, bool finished);
  void Release(Holding& holding, GroupOrder order = GroupOrder::kFirstFirst);
  Blocks BlocksHeld(const Holding& holding) const;

  // --- Growing many requests at once

  // The only kind that grows during decoding, if there is one and no kind drops; else null.
  const KindRules* steady_kind() const { return steady_kind_; }
  // What adding `positions` to tables of the steady kind adds to the books.
  Books SteadyGrowth(Position positions) const;
  // Takes the blocks for that many positions, without saying whose they are.
  void TakeSteady(Position positions);
  // Enters blocks that TakeSteady took in the request's table, which then covers `tokens`.
  void ClaimSteady(Holding& holding, Tokens tokens) const;

 private:
  class WhileUnparked;

  void Attach(Holding& holding, const PrefixMatch& match, const Chunk& start, Tokens loaded);
  void Rebook(Holding& holding);
  void BookTables(const Holding& holding, int sign);
  void DropBlocks(Holding& holding, Tokens settled);
  void DropBelow(Holding& holding, const KindRules& kind, TableShape& shape, Position end);
  bool TryGrow(Holding& holding, Tokens tokens);
  void Extend(Holding& holding, Tokens tokens, bool is_load);
  void WriteCheckpoints(Holding& holding);
  void ReleaseCheckpoints();
  void Publish(Holding& holding);
  void NameKind(Holding& holding, const KindRules& kind, TableShape& shape);
  void NameRetained(Holding& holding, const KindRules& kind, Range range);
  void NameBlocks(Holding& holding, const KindRules& kind, Range range);
  SupersededStates::Hash HashOf(const Path& path, const KindRules& kind, Position position) const;
  std::int64_t OwnerIn(const Holding& holding, int group) const {
    return windows_.HasWindow(group) ? holding.started : 0;
  }
  std::size_t IndexOf(const KindRules& kind) const { return &kind - kinds_.data(); }
  void SetThresholds(Holding& holding) const;
  void SetNextPublish(Holding& holding) const;

  std::vector<KindRules> kinds_;
  EngineRules rules_;
  Tokens alignment_;
  Blocks rings_;
  bool caching_;
  CacheStyle style_;
  Pool pool_;
  mutable SharedWindows windows_;  // measures only when the books are read
  PrefixHistory history_;
  std::vector<SupersededStates> superseded_;  // by group, where states are demoted
  ByteRates rates_;
  bool has_drafts_;
  bool has_windows_ = false;
  const KindRules* steady_kind_ = nullptr;
  Tokens smallest_block_ = kNever;

  Books books_;
  std::int64_t admissions_ = 0;
  std::int64_t plan_ = 0;
  std::vector<SupersededStates::Hash> states_named_;  // in this plan
  std::vector<Holding*> checkpointing_;               // in this plan
  Cover scratch_cover_;
};

}  // namespace kvsim::internal
