#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "base/count.h"
#include "cache/kind_rules.h"
#include "cache/matched_blocks.h"
#include "cache/path.h"
#include "cache/pool.h"

namespace kvsim::internal {

// A look-up: the longest prefix of a path that every kind of group can serve.
class PrefixMatch {
 public:
  // Finds a hit of at most `limit` tokens.
  void Find(const Pool& pool, std::span<const KindRules> kinds, TokenCount alignment,
            const Path& path, TokenCount limit);
  // Lets each kind keep its own answer, for a request whose load fills in the rest. The hit is the
  // first full kind's. Returns false, and leaves no match, if there is none or an answer is longer.
  // Mirrors KVCacheManager.get_computed_blocks_for_connector.
  bool FindForEachKind(const Pool& pool, std::span<const KindRules> kinds, TokenCount alignment,
                       const Path& path, TokenCount limit);
  // Whether Find, with the same path and limit, would give the same again.
  bool IsCurrent(const Pool& pool, const Path& path) const {
    return !pool.ChangedSince(version_, path);
  }

  TokenCount tokens() const { return tokens_; }
  TokenCount tokens_of(std::size_t kind) const {
    return by_kind_.empty() ? tokens_ : by_kind_[kind];
  }
  // Whether every kind can serve all of tokens().
  bool is_even() const { return by_kind_.empty(); }
  // The longer hit that one kind alone would have had, or 0.
  TokenCount junction() const { return std::max(junction_, offloaded_junction_); }
  // One that another tier has found for the same request. It holds until the next Find.
  void set_offloaded_junction(TokenCount tokens) { offloaded_junction_ = tokens; }
  BlockCount blocks() const { return blocks_; }
  BlockCount idle_blocks() const { return idle_blocks_; }
  // REQUIRES: tokens() > 0.
  const MatchedBlocks& matched(int group) const { return matched_[group]; }

 private:
  struct Query {
    const Pool& pool;
    const Path& path;
    TokenCount alignment;
  };

  void CountBlocks(std::span<const KindRules> kinds);
  TokenCount AskKind(const Query& query, const KindRules& kind, TokenCount limit);
  TokenCount AskGroup(const Query& query, const KindRules& kind, int group, TokenCount limit);

  TokenCount tokens_ = 0;
  std::vector<TokenCount> by_kind_;  // empty if all have tokens_
  TokenCount junction_ = 0;
  TokenCount offloaded_junction_ = 0;
  BlockCount blocks_ = 0;
  BlockCount idle_blocks_ = 0;
  std::int64_t version_ = 0;
  std::vector<MatchedBlocks> matched_;
};

}  // namespace kvsim::internal
