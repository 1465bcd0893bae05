#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "base/count.h"
#include "cache/block_tables.h"
#include "cache/host_pool.h"
#include "cache/kind_rules.h"
#include "cache/matched_blocks.h"
#include "cache/range_set.h"
#include "kvsim/engine_config.h"

namespace kvsim::internal {

// The blocks that one replica's host tier holds. With none, there is no host tier.
inline BlockCount HostBlocks(const EngineConfig& config) {
  return config.host.bytes / config.cache.paging.block_bytes;
}

// What the host tier remembers of one request, from its first look-up until after its end.
struct HostUse {
  Path path;
  TokenCount prompt = 0;
  HostPool::Stamp stamp = 0;     // 0 until it first touches a block
  std::vector<RangeSet> seen;    // by group: the blocks that it has offered or loaded
  std::vector<Position> stored;  // by kind: the positions below it need no offer
  Boundaries boundaries{};
};

// The host blocks of one copy, which are pinned while it lasts.
struct Transfer {
  std::vector<HostPool::Span> spans;
  BlockCount blocks = 0;
};

// vLLM's rules for what is stored on the host, found there and evicted (docs/host-tier.md). Knows
// nothing of queues or time.
class HostTier {
 public:
  // REQUIRES: no kind keeps recurrent state.
  HostTier(BlockCount capacity, const CacheConfig& config, const HoldingLimits& limits,
           const Pool& gpu);

  BlockCount resident() const { return pool_.resident(); }
  BlockCount evicted() const { return evicted_; }

  void Begin(HostUse& use, const Path& path, TokenCount prompt) const;
  // Makes all that the request has touched the most recently used.
  void End(const HostUse& use);

  // How far the host can extend a GPU hit of `hit` tokens, for a request that knows `known`.
  // Nothing if the answer must wait for a copy.
  std::optional<TokenCount> Lookup(const Path& path, TokenCount hit, TokenCount known);
  // The same as a router sees it: blocks count from when they are written.
  TokenCount Advertised(const Path& path, TokenCount hit, TokenCount known) {
    return Agree({.path = path, .hit = hit, .waits = false}, known).value_or(hit);
  }

  // Starts offers afresh, for a request that has just taken its GPU blocks.
  void Restart(HostUse& use, const BlockTables& tables) const;
  // Pins the blocks that take the request's tables from `hit` to their end. They need no offer.
  Transfer BeginLoad(HostUse& use, const BlockTables& tables, TokenCount hit);
  void EndLoad(const Transfer& load);

  // Offers the blocks below `tokens` that have not been stored. Nothing if the missing ones do not
  // all fit. `shapes` is empty if the request has released its tables.
  std::optional<Transfer> BeginStore(HostUse& use, std::span<const TableShape> shapes,
                                     TokenCount tokens);
  // Whether the offer just refused cannot fit until the host changes. Otherwise it may, as the GPU
  // evicts window blocks that were part of it.
  bool is_refusal_firm() const { return is_refusal_firm_; }
  void EndStore(const Transfer& store);

 private:
  using Span = HostPool::Span;

  struct Kind {
    KindRules rules;         // with the host's own alignment
    BlockCount window = 0;   // that a look-up wants; 0 for full attention
    bool is_sparse = false;  // only some of its blocks are stored
  };
  struct Query {
    const Path& path;
    TokenCount hit;
    bool waits;  // for blocks that are being written, and else counts them as missing
  };
  // Resident blocks without a gap.
  struct Streak {
    Range range;
    Position unwritten_end = 0;  // the end of its last block that is being written
  };

  template <typename Visit>
  void ForEachSpan(const Path& path, int group, Range range, Visit visit) const {
    gpu_.ForEachChain(path, group, range,
                      [&](ChainId chain, Range part) { visit(Span{chain, group, part}); });
  }

  // host_lookup.cc
  std::optional<TokenCount> Agree(const Query& query, TokenCount known);
  std::optional<Position> Ask(const Query& query, const Kind& kind, int group, Range range,
                              TokenCount limit);
  static Position FirstRead(const Kind& kind, TokenCount tokens);
  bool IsBeingLoaded(const Path& path, TokenCount hit, TokenCount tokens) const;

  // host_tier.cc
  void ChooseOffer(const HostUse& use, const Kind& kind, Range range);
  void Sort(HostUse& use, int group, Range range, Transfer& missing);
  bool MakeRoom(BlockCount count);
  void Touch(HostUse& use, const Span& span);
  void Pin(std::span<const Span> spans, int change);
  HostPool::Stamp StampOf(HostUse& use);

  const Pool& gpu_;
  HostPool pool_;
  std::vector<Kind> kinds_;
  std::vector<std::pair<const Kind*, int>> lookup_order_;  // of groups: the widest reach first
  TokenCount alignment_ = 0;
  bool has_windows_ = false;
  bool shares_loads_;       // a loaded block can be hit on the GPU, so it is not loaded twice
  bool keeps_prompt_tail_;  // dense retention: also the window at the prompt's last block
  bool is_refusal_firm_ = false;
  std::int64_t stamps_ = 0;
  BlockCount evicted_ = 0;

  RangeSet offer_;
  std::vector<Span> present_;
  std::vector<Span> written_;
  std::vector<Streak> streaks_;
  MatchedBlocks matched_;
};

}  // namespace kvsim::internal
