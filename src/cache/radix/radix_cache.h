#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "base/count.h"
#include "cache/eviction.h"
#include "cache/prefix_history.h"
#include "cache/radix/hicache.h"
#include "cache/radix/radix_evictor.h"
#include "cache/radix/radix_tree.h"
#include "cache/radix/token_path.h"
#include "kvsim/engine_config.h"

namespace kvsim::internal {

// What a look-up found.
struct RadixMatch {
  RadixNode* gpu_node = nullptr;   // where the hit on the GPU ends
  RadixNode* best_node = nullptr;  // where it ends with what the host has
  TokenCount host_tokens;
  TokenCount host_window_tokens;
  bool state_on_host = false;
  // How far the tree has the tokens themselves. A hit is shorter where a window or state is gone.
  TokenCount known_tokens;

  TokenCount gpu_tokens() const { return gpu_node->end; }
  TokenCount tokens() const { return gpu_tokens() + host_tokens; }
  bool needs_load() const { return host_tokens > 0 || host_window_tokens > 0 || state_on_host; }
};

// What one request holds (ReqKvInfo). Its first `in_tree` tokens are the tree's, and locked; the
// slots from there to `allocated` are its own.
struct RadixHolding {
  RadixLock lock;
  TokenCount in_tree;
  TokenCount allocated;     // whole pages
  TokenCount inserted;      // the nodes up to here have counted its hit
  TokenCount window_freed;  // it has no window slots of its own before this
  int state_slots = 0;
  bool is_parked = false;  // its slots are being sent or received, and its request does not run

  // Where its prompt leaves the tree, if a hit could not end there. It saves the window or the
  // state at that point, for the next request that forks there. 0 for none.
  TokenCount window_fork;
  TokenCount state_fork;
  TokenCount tracked_state;  // the length at which a tracking slot has its state, or 0
  TokenCount earlier_tracked_state;

  TokenCount own_window_slots() const {
    return allocated - (in_tree > window_freed ? in_tree : window_freed);
  }
};

// The config's pools; or if it has none, one for all attention layers and one for states, cut from
// its blocks.
SlotPools SlotPoolsOf(const EngineConfig& config);

// SGLang's prefix cache and allocators as its scheduler uses them (UnifiedRadixCache, and
// mem_cache/common.py). Knows nothing of queues or time.
class RadixCache {
 public:
  // A request, where its tokens go into the tree.
  struct Sequence {
    const TokenPath& path;
    TokenCount prompt;
    RadixHolding& holding;
  };

  // The slots that requests refer to, those in the tree once for each of them.
  struct References {
    std::int64_t requests = 0;
    ByPool<std::int64_t> slots{};
    std::int64_t tracking_slots = 0;  // not among those
    std::int64_t changes = 0;         // to who has locked what
  };

  struct Options {
    bool shares_prefixes = true;
    bool reuse_outputs = true;
    bool only_prefills = false;  // other engines decode
  };

  RadixCache(const Trace& trace, const EngineConfig& config, const SlotPools& pools,
             const EvictionPolicy& eviction, Options options);
  RadixCache(const RadixCache&) = delete;
  RadixCache& operator=(const RadixCache&) = delete;

  bool shares_prefixes() const { return shares_prefixes_; }
  TokenCount page_size() const { return tree_.page_size(); }
  TokenRules token_rules() const { return tree_.token_rules(); }
  const PrefixHistory& history() const { return history_; }
  RadixTree& tree() { return tree_; }
  const RadixTree& tree() const { return tree_; }
  const SlotCounts& slots(PoolKind pool) const { return tree_.slots(pool); }
  const RadixEvictor& evictor() const { return evictor_; }
  HiCache* hicache() { return hicache_ ? &*hicache_ : nullptr; }
  const HiCache* hicache() const { return hicache_ ? &*hicache_ : nullptr; }
  const References& references() const { return references_; }
  std::span<const RadixHolding* const> parked() const { return parked_; }
  // States are saved at multiples of this in a prefill; 0 if they are saved only at its end.
  TokenCount state_grid() const { return state_grid_; }
  int state_slots_per_request() const { return tree_.Uses(kStatePool) ? 1 + tracking_slots_ : 0; }

  // Whether the pool of states is what limits the running requests to this many.
  bool AreStatesSpokenFor(std::int64_t running) const;
  // The pages of the full pool that a request has at `length` tokens.
  BlockCount PagesOf(const RadixHolding& holding, TokenCount length) const {
    return (holding.allocated + SlotsToGrow(holding, length)) / page_size();
  }
  // The slots of all pools that it refers to, whether or not others do too.
  ByteCount BytesOf(const RadixHolding& holding) const;

  // --- Admission

  // Looks up at most `limit` tokens. This splits the node in which it ends, and counts as a use.
  RadixMatch Match(const TokenPath& path, TokenCount limit);
  // The hit that Match would find, without a trace of the look-up.
  TokenCount Peek(const Path& prompt, TokenCount limit, bool host_counts);
  // What a request with this match will have as its `state_fork`.
  TokenCount StateFork(const RadixMatch& match) const;
  // Takes the slot into which the state of a hit is copied, if the hit has one.
  void CopyState(const RadixMatch& match, RadixHolding& holding);
  // Brings the host's part of a hit to the GPU if it can, and moves `gpu_node` to its end.
  // REQUIRES: the hit is locked.
  void LoadBack(RadixMatch& match, RadixHolding& holding);
  // The window slots that would be available with the hit loaded and locked. Nothing if no load
  // would take place. REQUIRES: the hit is not locked.
  std::optional<TokenCount> WindowLeftByLoad(const RadixMatch& match);
  // For a request that was looked up and then not admitted.
  void DropState(RadixHolding& holding);
  // Locks a hit for the request. `looked_up` is the match before any load.
  void Attach(const RadixMatch& looked_up, RadixNode* hit, RadixHolding& holding);

  // --- Growing. Slots are taken for a whole step at once: first MakeRoom, then Grow for each.

  // Evicts until each pool of tokens has that many free, and returns whether they do.
  bool MakeRoom(TokenCount tokens) {
    const bool has_full = evictor_.MakeRoom(kFullPool, tokens);
    return (!tree_.Uses(kWindowPool) || evictor_.MakeRoom(kWindowPool, tokens)) && has_full;
  }
  bool MakeRoomForStates(std::int64_t slots) { return evictor_.MakeRoom(kStatePool, slots); }
  // In the pool of tokens that has the fewest.
  TokenCount free_tokens() const;
  TokenCount available_tokens() const;
  TokenCount SlotsToGrow(const RadixHolding& holding, TokenCount length) const;
  void Grow(RadixHolding& holding, TokenCount length) {
    const TokenCount slots = SlotsToGrow(holding, length);
    TakeTokens(slots);
    holding.allocated += slots;
  }
  // Takes slots for requests that are not named. Each must CatchUp before its next use.
  void TakeTokens(TokenCount slots);
  void CatchUp(RadixHolding& holding, TokenCount length) const {
    holding.allocated += SlotsToGrow(holding, length);
  }
  void TakeStates(RadixHolding& holding);

  // Says which state a prefill of [begin, end) saves, of a request that has `length` tokens.
  void TrackPrefill(RadixHolding& holding, TokenCount begin, TokenCount end,
                    TokenCount length) const;
  // Decoding has brought it from `begin` to `end` tokens.
  void TrackDecode(RadixHolding& holding, TokenCount begin, TokenCount end) const;
  // Frees its window slots that the token at `position` cannot read, if `least` have gathered.
  void RetireWindow(RadixHolding& holding, TokenCount position, TokenCount least = 1);

  // --- Caching

  // Puts the first `length` tokens of an unfinished request into the tree, and locks them.
  void Checkpoint(const Sequence& sequence, TokenCount length) { Save(sequence, length, false); }
  // The same for a finished request, which gives its state away. Release must follow.
  void SaveFinished(const Sequence& sequence, TokenCount length) { Save(sequence, length, true); }
  // It keeps its slots, and no longer counts as a request.
  void Park(RadixHolding& holding);
  void Unpark(RadixHolding& holding);

  // --- Receiving tokens that were computed elsewhere

  // The pool that has too few free slots for `length` of them, if any.
  std::optional<PoolKind> LacksForPreallocation(TokenCount length) const;
  // Takes those slots, parked.
  void Preallocate(RadixHolding& holding, TokenCount length);
  // Frees all that is its own, and unlocks the rest.
  void Release(RadixHolding& holding);

 private:
  // What bringing a hit from the host takes.
  struct Load {
    std::vector<RadixNode*> windows;
    ByPool<std::int64_t> slots;
    bool is_tried = false;
  };

  RadixNode* DeepestHit(RadixNode* node, bool host_counts) const;
  bool TakeState();
  TokenCount FirstWindowSlot(TokenCount length) const;
  std::vector<RadixNode*> WindowOnHost(RadixNode* node) const;
  Load LoadOf(const RadixMatch& match, TokenCount begin) const;
  bool TakeSlotsForLoad(const ByPool<std::int64_t>& slots);
  void Count(const RadixHolding& holding, int sign);

  void Save(const Sequence& sequence, TokenCount length, bool is_finished);
  std::optional<TokenCount> StateToSave(const Sequence& sequence, TokenCount length,
                                        bool is_finished) const;
  TokenCount KeysIn(TokenCount tokens) const;
  void NoteKept(const Sequence& sequence, TokenCount end);
  RadixNode* Insert(const Sequence& sequence, TokenCount length, bool& took_state);
  void Overlay(RadixNode* node, const RadixHolding& holding);
  void AdoptWindow(RadixNode* node, const RadixHolding& holding, bool is_new_leaf);
  void CountHit(RadixNode* node, const RadixHolding& holding);
  bool AdoptState(RadixNode* node, const Path& path);

  const ByPool<Bytes> slot_bytes_;
  const bool shares_prefixes_;
  const bool only_prefills_;
  const bool counts_hits_;
  const bool checkpoints_every_chunk_;
  const int tracking_slots_;
  const TokenCount model_state_chunk_;
  const TokenCount prefill_grid_;
  const TokenCount state_grid_;
  const TokenCount decode_state_grid_;
  RadixTree tree_;
  std::optional<HiCache> hicache_;
  RadixEvictor evictor_;
  PrefixHistory history_;
  References references_;
  std::vector<const RadixHolding*> parked_;
  std::vector<RadixNode*> walked_;
};

}  // namespace kvsim::internal
