#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <utility>
#include <vector>

#include "cache/books.h"
#include "cache/holding.h"
#include "cache/kind_rules.h"
#include "cache/pool.h"
#include "cache/prefix_match.h"
#include "kvsim/engine_config.h"

namespace kvsim::internal {

// One replica's paged KV cache: the pool, and the rules by which requests take, name and drop its
// blocks. Knows nothing of queues or time.
class KvCache {
 public:
  KvCache(const CacheConfig& config, const HoldingLimits& limits,
          std::unique_ptr<EvictionPolicy> eviction);

  Pool& pool() { return pool_; }
  const Pool& pool() const { return pool_; }
  std::span<const KindRules> kinds() const { return kinds_; }
  CacheStyle style() const { return style_; }
  const Books& books() const { return books_; }
  ByteRates rates() const { return rates_; }
  PoolCounts counts() const {
    return {pool_.held(), pool_.cached(), pool_.shape().unbounded ? 0 : pool_.free()};
  }

  // --- Starting a request

  void Lookup(const Path& path, Tokens limit, PrefixMatch& match) const {
    match.Find(pool_, kinds_, alignment_, path, caching_ ? limit : 0);
  }
  // Makes the hit count as just used, as a look-up does in a radix tree. Outdates `match`.
  void Refresh(const PrefixMatch& match);
  // The new blocks that take a request from a hit to `tokens`; and the same as the whole-prompt
  // check counts them, which caps windows.
  Blocks NewBlocks(Tokens hit, Tokens tokens) const;
  Blocks NewBlocksCapped(Tokens hit, Tokens tokens) const;
  // Whether the hit ends in a state whose name was given since BeginPlan: it is not written yet.
  bool HitsUnwrittenState(const Path& path, Tokens hit) const;
  void BeginPlan() { states_named_.clear(); }
  // Attaches to the hit, or to what is still read of it after `loaded` tokens.
  // REQUIRES: `match` is current for holding.path, and nothing is held.
  void Start(Holding& holding, const PrefixMatch& match, Tokens prompt, Tokens loaded = 0);
  // REQUIRES: count <= pool().available().
  void Reserve(Holding& holding, Blocks count);

  // --- Extending its hit to `loaded` tokens from a host tier

  // The available blocks that the load takes, and the same as the whole-prompt check counts them.
  struct LoadNeed {
    Blocks blocks = 0;
    Blocks prompt_blocks = 0;
  };
  LoadNeed NeedToLoad(const PrefixMatch& match, Tokens loaded, Tokens known) const;
  // Starts the request and takes those blocks. Until EndLoad, all that it holds counts as reserved.
  void StartLoad(Holding& holding, const PrefixMatch& match, Tokens prompt, Tokens loaded);
  void EndLoad(Holding& holding);

  // --- Running it

  // Lets go of the blocks that `settled` tokens have left behind.
  void Drop(Holding& holding, Tokens settled) {
    if (settled >= holding.next_drop) DropBlocks(holding, settled);
  }
  // The blocks that Grow would take from the pool.
  Blocks Shortfall(const Holding& holding, Tokens tokens) const;
  // The same as the whole-prompt check counts them.
  Blocks ShortfallCapped(const Holding& holding, Tokens tokens) const;
  // Makes the tables cover `tokens`. Returns false, and changes nothing, if the pool cannot.
  [[nodiscard]] bool Grow(Holding& holding, Tokens tokens) {
    return tokens <= holding.room || TakeBlocks(holding, tokens);
  }
  // Names the full blocks below `tokens`. Nobody else can hit a request's private blocks, so those
  // get their names late, when they are dropped or released.
  void Name(Holding& holding, Tokens tokens) {
    holding.nameable = std::max(holding.nameable, tokens);
    if (tokens >= holding.next_publish) Publish(holding);
  }
  void Release(Holding& holding);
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
  void BookAsReserved(const Holding& holding, int sign);
  void DropBlocks(Holding& holding, Tokens settled);
  void DropBelow(Holding& holding, const KindRules& kind, TableShape& shape, Position end);
  bool TakeBlocks(Holding& holding, Tokens tokens);
  void Publish(Holding& holding);
  void NameKind(Holding& holding, const KindRules& kind, TableShape& shape);
  void NameRange(Holding& holding, const KindRules& kind, Range range);
  void SetThresholds(Holding& holding) const;
  void SetNextPublish(Holding& holding) const;

  std::vector<KindRules> kinds_;
  Tokens alignment_;
  bool caching_;
  CacheStyle style_;
  Pool pool_;
  ByteRates rates_;
  const KindRules* steady_kind_ = nullptr;
  Tokens smallest_block_ = kNever;
  Books books_;
  std::int64_t admissions_ = 0;
  std::vector<std::pair<ChainId, Tokens>> states_named_;  // by their last token
  Cover scratch_cover_;
};

}  // namespace kvsim::internal
