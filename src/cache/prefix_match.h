#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "cache/cover.h"
#include "cache/kind_rules.h"
#include "cache/path.h"
#include "cache/pool.h"

namespace kvsim::internal {

// A look-up: the longest prefix of a path that every kind of group can serve.
class PrefixMatch {
 public:
  // Finds a hit of at most `limit` tokens.
  void Find(const Pool& pool, std::span<const KindRules> kinds, Tokens alignment, const Path& path,
            Tokens limit);
  // Lets each kind keep its own answer, for a request whose load fills in the rest. The hit is the
  // first full kind's. Returns false, and leaves no match, if there is none or an answer is longer.
  // Mirrors KVCacheManager.get_computed_blocks_for_connector.
  bool FindForEachKind(const Pool& pool, std::span<const KindRules> kinds, Tokens alignment,
                       const Path& path, Tokens limit);
  // Whether Find, with the same path and limit, would give the same again.
  bool IsCurrent(const Pool& pool, const Path& path) const {
    return !pool.ChangedSince(version_, path);
  }

  Tokens tokens() const { return tokens_; }
  Tokens tokens_of(std::size_t kind) const { return by_kind_.empty() ? tokens_ : by_kind_[kind]; }
  // Whether every kind can serve all of tokens().
  bool is_even() const { return by_kind_.empty(); }
  // The longer hit that one kind alone would have had, or 0.
  Tokens junction() const { return junction_; }
  Blocks blocks() const { return blocks_; }
  Blocks idle_blocks() const { return idle_blocks_; }
  // REQUIRES: tokens() > 0.
  const Cover& cover(int group) const { return covers_[group]; }

 private:
  struct Query {
    const Pool& pool;
    const Path& path;
    Tokens alignment;
  };

  void CountBlocks(std::span<const KindRules> kinds);
  Tokens AskKind(const Query& query, const KindRules& kind, Tokens limit);
  Tokens AskGroup(const Query& query, const KindRules& kind, int group, Tokens limit);

  Tokens tokens_ = 0;
  std::vector<Tokens> by_kind_;  // empty if all have tokens_
  Tokens junction_ = 0;
  Blocks blocks_ = 0;
  Blocks idle_blocks_ = 0;
  std::int64_t version_ = 0;
  std::vector<Cover> covers_;
};

}  // namespace kvsim::internal
