#include "cache/radix/radix_cache.h"

#include <algorithm>
#include <cassert>
#include <numeric>
#include <ranges>
#include <utility>

namespace kvsim::internal {
namespace {

constexpr TokenCount kFewestTokensLoaded = 10;

std::optional<HiCache> HiCacheOf(RadixTree& tree, const EngineConfig& config,
                                 const SlotPools& pools, bool shares_prefixes) {
  if (!config.sglang.hicache || !shares_prefixes) return std::nullopt;
  return std::optional<HiCache>(std::in_place, tree, pools, *config.sglang.hicache);
}

PrefixHistory::HitRules RadixHitRules(const RadixTree& tree) {
  PrefixHistory::HitRules rules = {.alignment = tree.page_size(),
                                   .dropped = tree.token_rules().lookahead};
  if (tree.Uses(kWindowPool)) rules.tails.push_back({.behind = tree.window()});
  if (tree.Uses(kStatePool)) rules.tails.push_back({.behind = 1});
  return rules;
}

}  // namespace

SlotPools SlotPoolsOf(const EngineConfig& config) {
  SlotPools pools = config.sglang.pools;
  if (pools.full.exists() || pools.window.exists() || pools.state.exists()) return pools;
  const Paging& paging = config.cache.paging;
  pools = {.page_size = paging.alignment,
           .full = {std::nullopt, paging.token_bytes},
           .state = {std::nullopt, paging.state_bytes}};
  if (!config.cache.blocks) return pools;
  const Bytes bytes = (*config.cache.blocks - 1) * paging.block_bytes;
  const Bytes share = pools.full.exists() && pools.state.exists() ? bytes / 2 : bytes;
  pools.full.slots = pools.full.exists()
                         ? WholePages(share / paging.token_bytes, pools.page_size).value()
                         : kMaxTokens;
  pools.state.slots = pools.state.exists() ? share / paging.state_bytes : 0;
  return pools;
}

RadixCache::RadixCache(const Trace& trace, const EngineConfig& config, const SlotPools& pools,
                       const EvictionPolicy& eviction, Options options)
    : slot_bytes_{pools.full.slot_bytes, pools.window.slot_bytes, pools.state.slot_bytes},
      shares_prefixes_(options.shares_prefixes),
      only_prefills_(options.only_prefills),
      counts_hits_(!eviction.IsUniform()),
      checkpoints_every_chunk_(config.sglang.checkpoints_every_chunk),
      tracking_slots_(shares_prefixes_ ? pools.tracking_slots : 0),
      model_state_chunk_(pools.state_chunk),
      prefill_grid_(std::lcm(std::max(pools.state_chunk, pools.page_size), pools.page_size)),
      state_grid_(tracking_slots_ > 0 ? prefill_grid_ : TokenCount()),
      decode_state_grid_(std::lcm(state_grid_.value(), config.sglang.state_track_interval)),
      tree_(trace,
            {options.reuse_outputs,
             config.cache.speculation.hashes_next_token && !pools.state.exists() ? 1 : 0},
            pools, eviction),
      hicache_(HiCacheOf(tree_, config, pools, shares_prefixes_)),
      evictor_(tree_, hicache()),
      history_(RadixHitRules(tree_)) {}

// SGLang counts two cached states for each request, besides those that it holds.
bool RadixCache::AreStatesSpokenFor(std::int64_t running) const {
  const std::int64_t each = state_slots_per_request() + (shares_prefixes_ ? 2 : 0);
  return tree_.Uses(kStatePool) && (running + 1) * each > slots(kStatePool).capacity;
}

ByteCount RadixCache::BytesOf(const RadixHolding& holding) const {
  const int locked_states = holding.lock.node != nullptr ? 1 : 0;
  return holding.allocated * slot_bytes_[kFullPool] +
         (holding.own_window_slots() + holding.lock.window_tokens) * slot_bytes_[kWindowPool] +
         (holding.state_slots + locked_states) * slot_bytes_[kStatePool];
}

// The whole pages that so many tokens can have in the tree.
TokenCount RadixCache::KeysIn(TokenCount tokens) const {
  return WholePages(std::max<TokenCount>(tokens - token_rules().lookahead, 0), page_size());
}

// --- Admission

// A hit can end at a node that has a state, and window slots for all that its next token reads.
RadixNode* RadixCache::DeepestHit(RadixNode* node, bool host_counts) const {
  RadixNode* hit = nullptr;
  for (; !node->is_root(); node = node->parent) {
    if (tree_.Uses(kWindowPool) && !node->Has(kWindowPool, host_counts)) {
      hit = nullptr;
      continue;
    }
    if (hit == nullptr && node->Has(kFullPool, host_counts) &&
        (!tree_.Uses(kStatePool) || node->Has(kStatePool, host_counts))) {
      hit = node;
    }
    if (hit != nullptr && hit->end - node->begin >= tree_.window()) break;
  }
  return hit != nullptr ? hit : node;
}

// UnifiedTreeCore.match_prefix.
RadixMatch RadixCache::Match(const TokenPath& path, TokenCount limit) {
  if (!shares_prefixes_) return {.gpu_node = tree_.root(), .best_node = tree_.root()};
  auto [node, tokens] = tree_.Find(path, KeysIn(limit));
  if (tokens < node->end) node = tree_.Split(node, tokens);
  RadixMatch match = {.gpu_node = DeepestHit(node, false), .known_tokens = tokens};
  RadixNode* best = match.best_node = hicache_ ? DeepestHit(node, true) : match.gpu_node;
  tree_.Touch(best);
  const RadixNode::Part& state = best->parts[kStatePool];
  if (state.on_gpu) tree_.gpu_lru(kStatePool).Place(best);
  if (!hicache_) return match;

  for (node = best; node != match.gpu_node; node = node->parent) {
    if (node->on_host()) match.host_tokens += node->size();
  }
  for (const RadixNode* in : WindowOnHost(best)) match.host_window_tokens += in->size();
  match.state_on_host = state.on_host && !state.on_gpu;
  return match;
}

TokenCount RadixCache::Peek(const Path& prompt, TokenCount limit, bool host_counts) {
  const auto [node, tokens] = tree_.Find(prompt, KeysIn(limit));
  const bool could_split = tokens < node->end && !tree_.Uses(kStatePool);
  const RadixNode* hit =
      DeepestHit(tokens == node->end || could_split ? node : node->parent, host_counts);
  return std::min(hit->end, tokens);
}

// The nodes in the window before the end of a hit whose window slots are on the host only.
std::vector<RadixNode*> RadixCache::WindowOnHost(RadixNode* node) const {
  std::vector<RadixNode*> found;
  for (const TokenCount end = node->end; !node->is_root() && end - node->end < tree_.window();
       node = node->parent) {
    if (!node->parts[kWindowPool].on_gpu) found.push_back(node);
  }
  return found;
}

bool RadixCache::TakeState() {
  if (!MakeRoomForStates(1)) return false;
  --tree_.slots(kStatePool).free;
  return true;
}

void RadixCache::CopyState(const RadixMatch& match, RadixHolding& holding) {
  if (!match.best_node->parts[kStatePool].on_gpu) return;
  const RadixLock lock = tree_.Lock(match.best_node);
  if (TakeState()) ++holding.state_slots;
  tree_.Unlock(lock);
}

void RadixCache::DropState(RadixHolding& holding) {
  tree_.slots(kStatePool).free += std::exchange(holding.state_slots, 0);
}

// `begin` is where the GPU's part of the hit's tokens ends.
RadixCache::Load RadixCache::LoadOf(const RadixMatch& match, TokenCount begin) const {
  RadixNode* const best = match.best_node;
  Load load = {WindowOnHost(best), {best->end - begin, 0, match.state_on_host ? 1 : 0}};
  for (const RadixNode* node : load.windows) load.slots[kWindowPool] += node->size();
  const auto is_claimed = [&](const RadixNode* node) {
    return node->being_loaded_for != nullptr && node->being_loaded_for != best;
  };
  const bool has_parts = !load.windows.empty() || match.state_on_host;
  load.is_tried = (has_parts || load.slots[kFullPool] >= kFewestTokensLoaded) &&
                  std::ranges::none_of(load.windows, is_claimed) &&
                  !(match.state_on_host && is_claimed(best));
  return load;
}

// While the load takes its slots, the GPU's own hit is locked too.
std::optional<TokenCount> RadixCache::WindowLeftByLoad(const RadixMatch& match) {
  if (!match.needs_load() || !tree_.Uses(kWindowPool)) return std::nullopt;
  const RadixLock lock = tree_.Lock(match.best_node);
  const Load load = LoadOf(match, lock.gpu_node->end);
  const TokenCount left = slots(kWindowPool).available() - load.slots[kWindowPool];
  const RadixLock gpu_hit = tree_.Lock(match.gpu_node);
  const bool fits = std::ranges::all_of(
      kPoolKinds, [&](PoolKind pool) { return load.slots[pool] <= slots(pool).available(); });
  tree_.Unlock(gpu_hit);
  tree_.Unlock(lock);
  return load.is_tried && fits ? std::optional(left) : std::nullopt;
}

// UnifiedRadixCache.load_back.
void RadixCache::LoadBack(RadixMatch& match, RadixHolding& holding) {
  RadixNode* const best = match.best_node;
  const HostLock host_lock = tree_.LockOnHost(best);
  const RadixLock lock = tree_.Lock(best);
  const bool takes_state = match.state_on_host && holding.state_slots == 0 && TakeState();
  if (takes_state) ++holding.state_slots;

  const TokenCount begin = lock.gpu_node->end;
  const auto [windows, slots, is_tried] = LoadOf(match, begin);
  const bool loads = is_tried && TakeSlotsForLoad(slots);
  tree_.Unlock(lock);
  if (!loads) {
    tree_.UnlockOnHost(host_lock);
    if (takes_state && !match.gpu_node->parts[kStatePool].on_gpu) DropState(holding);
    return;
  }

  walked_.clear();
  for (RadixNode* node = best; !node->on_gpu(); node = node->parent) walked_.push_back(node);
  for (RadixNode* node : std::views::reverse(walked_)) tree_.PlaceOnGpu(node, kFullPool);
  for (RadixNode* node : std::views::reverse(windows)) tree_.PlaceOnGpu(node, kWindowPool);
  if (match.state_on_host) tree_.PlaceOnGpu(best, kStatePool);
  hicache_->AddLoad(host_lock, begin, slots);
  match.gpu_node = best;
}

bool RadixCache::TakeSlotsForLoad(const ByPool<std::int64_t>& slots) {
  for (const PoolKind pool : kPoolKinds) {
    if (!evictor_.MakeRoom(pool, slots[pool])) return false;
  }
  for (const PoolKind pool : kPoolKinds) tree_.slots(pool).free -= slots[pool];
  return true;
}

TokenCount RadixCache::StateFork(const RadixMatch& match) const {
  if (!tree_.Uses(kStatePool)) return 0;
  const TokenCount fork = WholePages(match.known_tokens, prefill_grid_);
  return fork > match.tokens() ? fork : TokenCount();
}

void RadixCache::Attach(const RadixMatch& looked_up, RadixNode* hit, RadixHolding& holding) {
  holding = {.lock = tree_.Lock(hit),
             .in_tree = hit->end,
             .allocated = hit->end,
             .state_slots = holding.state_slots,
             .state_fork = StateFork(looked_up)};
  if (tree_.Uses(kWindowPool) && !tree_.Uses(kStatePool) &&
      looked_up.known_tokens > looked_up.tokens()) {
    holding.window_fork = looked_up.known_tokens;
  }
  Count(holding, 1);
}

// --- Growing

void RadixCache::Count(const RadixHolding& holding, int sign) {
  ++references_.changes;
  references_.requests += sign;
  references_.slots[kFullPool] += sign * holding.allocated;
  if (tree_.Uses(kWindowPool)) {
    references_.slots[kWindowPool] +=
        sign * (holding.own_window_slots() + holding.lock.window_tokens);
  }
  if (tree_.Uses(kStatePool)) {
    const bool locks_state = holding.lock.node != nullptr;
    references_.slots[kStatePool] += locks_state ? 2 * sign : sign;
    references_.tracking_slots += std::int64_t{sign} * tracking_slots_;
  }
}

TokenCount RadixCache::free_tokens() const {
  const std::int64_t full = slots(kFullPool).free;
  return tree_.Uses(kWindowPool) ? std::min(full, slots(kWindowPool).free) : full;
}

TokenCount RadixCache::available_tokens() const {
  const std::int64_t full = slots(kFullPool).available();
  return tree_.Uses(kWindowPool) ? std::min(full, slots(kWindowPool).available()) : full;
}

TokenCount RadixCache::SlotsToGrow(const RadixHolding& holding, TokenCount length) const {
  if (length <= holding.allocated) return 0;
  return PagedSlots(length, page_size()) - holding.allocated;
}

void RadixCache::TakeTokens(TokenCount slots) {
  assert(slots <= free_tokens());
  for (const PoolKind pool : {kFullPool, kWindowPool}) {
    if (!tree_.Uses(pool)) continue;
    tree_.slots(pool).free -= slots;
    references_.slots[pool] += slots;
  }
}

void RadixCache::TakeStates(RadixHolding& holding) {
  const int wanted = state_slots_per_request();
  tree_.slots(kStatePool).free -= wanted - std::exchange(holding.state_slots, wanted);
  assert(slots(kStatePool).free >= 0);
}

// ScheduleBatch._mamba_radix_cache_v2_req_prepare_for_extend: the last point of the grid, or the
// fork if the step passes it and more is to follow.
void RadixCache::TrackPrefill(RadixHolding& holding, TokenCount begin, TokenCount end,
                              TokenCount length) const {
  if (state_grid_ == 0 || end - begin < state_grid_) return;
  const TokenCount last = begin + WholePages(end - begin, state_grid_);
  const bool is_last_chunk_edge = last == begin + WholePages(end - begin, model_state_chunk_);
  const TokenCount fork = holding.state_fork;
  const bool saves_fork = length - end >= state_grid_ && begin < fork &&
                          fork < (is_last_chunk_edge ? end : last + 1) &&
                          (fork - begin) % std::max(model_state_chunk_, page_size()) == 0;
  holding.tracked_state = saves_fork ? fork : last;
}

void RadixCache::TrackDecode(RadixHolding& holding, TokenCount begin, TokenCount end) const {
  if (state_grid_ == 0) return;
  const TokenCount last = WholePages(end, decode_state_grid_);
  if (last <= begin) return;
  const TokenCount before = last - decode_state_grid_;
  holding.earlier_tracked_state = before > begin ? before : holding.tracked_state;
  holding.tracked_state = last;
}

// retire_window_rows. With the tree, whole pages are kept, and the window of a tracked state.
void RadixCache::RetireWindow(RadixHolding& holding, TokenCount position, TokenCount least) {
  const TokenCount window = tree_.window();
  if (window == 0 || position - window < holding.window_freed + least) return;
  TokenCount first_kept = position - (shares_prefixes_ ? PagedSlots(window, page_size()) : window);
  if (holding.tracked_state > 0) first_kept = std::min(first_kept, holding.tracked_state - window);
  const TokenCount from = std::max(holding.window_freed, holding.in_tree);
  holding.window_freed = WholePages(std::max(from, first_kept), page_size());
  tree_.slots(kWindowPool).free += holding.window_freed - from;
  references_.slots[kWindowPool] -= holding.window_freed - from;
}

// --- Caching

void RadixCache::Park(RadixHolding& holding) {
  Count(holding, -1);
  holding.is_parked = true;
  parked_.push_back(&holding);
}

void RadixCache::Unpark(RadixHolding& holding) {
  std::erase(parked_, &holding);
  holding.is_parked = false;
  Count(holding, 1);
}

// With pages of one token, SGLang takes window slots for the whole prompt.
TokenCount RadixCache::FirstWindowSlot(TokenCount length) const {
  if (page_size() == 1 || length <= tree_.window()) return 0;
  return WholePages(length - tree_.window(), page_size());
}

std::optional<PoolKind> RadixCache::LacksForPreallocation(TokenCount length) const {
  const TokenCount paged = PagedSlots(length, page_size());
  const ByPool<std::int64_t> needed = {paged, paged - FirstWindowSlot(length), 1};
  for (const PoolKind pool : kPoolKinds) {
    if (tree_.Uses(pool) && slots(pool).free < needed[pool]) return pool;
  }
  return std::nullopt;
}

void RadixCache::Preallocate(RadixHolding& holding, TokenCount length) {
  holding = {.allocated = PagedSlots(length, page_size()),
             .window_freed = FirstWindowSlot(length),
             .is_parked = true};
  parked_.push_back(&holding);
  tree_.slots(kFullPool).free -= holding.allocated;
  if (tree_.Uses(kWindowPool)) tree_.slots(kWindowPool).free -= holding.own_window_slots();
  TakeStates(holding);
}

void RadixCache::Release(RadixHolding& holding) {
  if (holding.is_parked) Unpark(holding);
  Count(holding, -1);
  tree_.slots(kFullPool).free += holding.allocated - holding.in_tree;
  if (tree_.Uses(kWindowPool)) tree_.slots(kWindowPool).free += holding.own_window_slots();
  tree_.slots(kStatePool).free += holding.state_slots;
  tree_.Unlock(holding.lock);
  holding = {};
}

// MambaComponent.prepare_for_caching_req: the length whose state can go into the tree, which may be
// 0. Nothing if that state is to wait for the request's end.
std::optional<TokenCount> RadixCache::StateToSave(const Sequence& sequence, TokenCount length,
                                                  bool is_finished) const {
  const RadixHolding& holding = sequence.holding;
  const TokenCount saved = tracking_slots_ > 0 ? holding.tracked_state : length;
  if (is_finished) {
    if (saved == 0) return holding.in_tree;
    if (saved <= length) return saved;
    const bool has_earlier = tracking_slots_ > 1 && holding.earlier_tracked_state <= length;
    return has_earlier ? holding.earlier_tracked_state : TokenCount();
  }
  if (saved == 0 || saved == holding.state_fork || checkpoints_every_chunk_ ||
      tree_.Uses(kWindowPool) || (only_prefills_ && length >= sequence.prompt)) {
    return saved;
  }
  return std::nullopt;
}

// UnifiedRadixCache._checkpoint_into_tree.
void RadixCache::Save(const Sequence& sequence, TokenCount length, bool is_finished) {
  if (!shares_prefixes_) return;
  RadixHolding& holding = sequence.holding;
  const TokenCount lookahead = token_rules().lookahead;
  const bool saves_fork =
      holding.window_fork > holding.in_tree && holding.window_fork + lookahead <= length;
  TokenCount saved = saves_fork ? holding.window_fork + lookahead : length;
  if (const TokenPath& path = sequence.path; !path.is_refused())
    history_.NoteComputed(path.path(), std::min(length, path.ordinary_tokens()));
  TokenCount window_end = saved;
  if (tree_.Uses(kStatePool)) {
    const std::optional<TokenCount> state = StateToSave(sequence, length, is_finished);
    if (!state) return;
    saved = window_end = *state;
    // A running request needs a new slot for the one that it gives away.
    if (saved > 0 && !is_finished && !TakeState()) {
      saved = 0;
      window_end = length;
    }
  }
  if (!is_finished) RetireWindow(holding, window_end - lookahead - 1);
  if (!is_finished) holding.tracked_state = holding.earlier_tracked_state = 0;
  if (saved == 0) return;

  bool took_state = false;
  RadixNode* node = Insert(sequence, KeysIn(saved), took_state);
  NoteKept(sequence, node->end);
  if (is_finished && took_state) --holding.state_slots;
  if (!is_finished && !took_state && tree_.Uses(kStatePool)) ++tree_.slots(kStatePool).free;
  Count(holding, -1);
  tree_.Unlock(std::exchange(holding.lock, tree_.Lock(node)));
  holding.in_tree = node->end;
  holding.inserted = std::max(holding.inserted, node->end);
  Count(holding, 1);

  if (!saves_fork) return;
  holding.window_fork = 0;
  if (!is_finished) RetireWindow(holding, length - lookahead - 1);
  if (saved < length && (is_finished || length >= sequence.prompt)) {
    Save(sequence, length, is_finished);
  }
}

void RadixCache::NoteKept(const Sequence& sequence, TokenCount end) {
  const RadixHolding& holding = sequence.holding;
  if (sequence.path.is_refused() || end <= holding.in_tree) return;
  std::size_t tail = 0;
  if (tree_.Uses(kWindowPool)) {
    history_.NoteKept(tail++, sequence.path.path(), std::max(holding.in_tree, holding.window_freed),
                      end);
  }
  if (tree_.Uses(kStatePool)) history_.NoteKept(tail, sequence.path.path(), end - 1, end);
}

// UnifiedTreeCore.begin_insert. Returns the node that ends at `length`.
RadixNode* RadixCache::Insert(const Sequence& sequence, TokenCount length, bool& took_state) {
  const RadixHolding& holding = sequence.holding;
  assert(length >= holding.in_tree);
  if (length == 0) return tree_.root();
  auto [node, tokens] = tree_.Find(sequence.path, length);
  if (tokens < node->end) node = tree_.Split(node, tokens);

  // Above the request's own tokens only hits are counted, and only while something reads them.
  const auto reads_hits = [&](const RadixNode* at) {
    return at->end > holding.inserted &&
           (counts_hits_ || (hicache_ && !hicache_->writes_back() && !at->on_host()));
  };
  walked_.clear();
  for (RadixNode* at = node; at->end > holding.in_tree || reads_hits(at); at = at->parent) {
    walked_.push_back(at);
  }
  for (RadixNode* at : std::views::reverse(walked_)) {
    if (at->end > holding.in_tree) Overlay(at, holding);
    CountHit(at, holding);
  }

  const bool is_new = tokens < length;
  if (is_new) {
    node = tree_.AddLeaf(node, sequence.path, length);
    AdoptWindow(node, holding, true);
  }
  took_state = tree_.Uses(kStatePool) && AdoptState(node, sequence.path.path());
  tree_.Touch(node);
  if (is_new) CountHit(node, holding);
  if (!is_new && hicache_) hicache_->OnInsertEnd(node);

  // With full attention alone, an output is a node apart from its prompt, and is evicted first.
  const TokenCount prompt = KeysIn(sequence.prompt);
  if (!tree_.Uses(kWindowPool) && !tree_.Uses(kStatePool) && 0 < prompt && prompt < length) {
    RadixNode* at = node;
    while (at->begin >= prompt) at = at->parent;
    if (at->end > prompt) tree_.Split(at, prompt);
  }
  return node;
}

// The request has computed a node that is in the tree. The node takes the slots that it lacks, and
// the others are freed.
void RadixCache::Overlay(RadixNode* node, const RadixHolding& holding) {
  if (node->on_gpu()) {
    tree_.slots(kFullPool).free += node->size();
  } else {
    tree_.PlaceOnGpu(node, kFullPool);
    tree_.TrackDuplicate(node);
  }
  if (!node->parts[kWindowPool].on_gpu) {
    AdoptWindow(node, holding, false);
    return;
  }
  const TokenCount live = std::clamp(holding.window_freed, node->begin, node->end);
  tree_.slots(kWindowPool).free += node->end - live;
}

// The part of the node for which the request still has window slots gets them. A new leaf is also
// cut one window before its end, so that a lock on it holds no more than that.
void RadixCache::AdoptWindow(RadixNode* node, const RadixHolding& holding, bool is_new_leaf) {
  if (!tree_.Uses(kWindowPool) || holding.window_freed >= node->end) return;
  if (holding.window_freed > node->begin) tree_.Split(node, holding.window_freed);
  const TokenCount tail = PagedSlots(tree_.window(), page_size());
  if (is_new_leaf && node->size() > tail) {
    tree_.PlaceOnGpu(tree_.Split(node, node->end - tail), kWindowPool);
  }
  tree_.PlaceOnGpu(node, kWindowPool);
}

void RadixCache::CountHit(RadixNode* node, const RadixHolding& holding) {
  if (node->end <= holding.inserted || (hicache_ && hicache_->writes_back())) return;
  ++node->hits;
  if (counts_hits_) tree_.Rerank(node);
  if (hicache_) hicache_->OnHit(node);
}

// Returns whether the node had no state, and so takes the request's. Unless every chunk is to be
// kept, the states above it then go, but for those at forks and those in use.
bool RadixCache::AdoptState(RadixNode* node, const Path& path) {
  if (node->parts[kStatePool].on_gpu) {
    tree_.gpu_lru(kStatePool).Place(node);
    return false;
  }
  tree_.PlaceOnGpu(node, kStatePool);
  if (checkpoints_every_chunk_) return true;
  for (RadixNode* above : RadixTree::StatesAbove(node)) {
    const RadixNode::Part& state = above->parts[kStatePool];
    if (state.locks > 0 || above->children != 1) continue;
    // No larger pool would have kept it.
    history_.NoteDropped(tree_.Uses(kWindowPool) ? 1 : 0, path, above->end - 1);
    tree_.DropFromGpu(above, kStatePool);
    if (state.host_locks == 0 && !above->being_written && above->being_loaded_for == nullptr) {
      tree_.DropFromHost(above, kStatePool);
    }
  }
  return true;
}

}  // namespace kvsim::internal
