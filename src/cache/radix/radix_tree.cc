#include "cache/radix/radix_tree.h"

#include <algorithm>
#include <cassert>

namespace kvsim::internal {
namespace {

constexpr std::int64_t kUnboundedSlots = std::int64_t{1} << 50;

// Most changes are at a list's deep end.
void InsertInPathOrder(std::vector<RadixNode*>& nodes, RadixNode* node) {
  if (nodes.empty() || nodes.back()->end < node->end) {
    nodes.push_back(node);
  } else {
    nodes.insert(std::ranges::lower_bound(nodes, node->end, {}, &RadixNode::end), node);
  }
}

void EraseInPathOrder(std::vector<RadixNode*>& nodes, const RadixNode* node) {
  if (nodes.back() == node) {
    nodes.pop_back();
  } else {
    nodes.erase(std::ranges::lower_bound(nodes, node->end, {}, &RadixNode::end));
  }
}

}  // namespace

RadixTree::RadixTree(const Trace& trace, TokenRules rules, const SlotPools& pools,
                     const EvictionPolicy& eviction)
    : trace_(trace),
      rules_(rules),
      page_size_(pools.page_size),
      window_(pools.window.exists() ? std::max<Tokens>(pools.window_reach, 1) : 0),
      uses_{true, pools.window.exists(), pools.state.exists()},
      eviction_(eviction),
      ranks_(!eviction.IsUniform()) {
  const ByPool<SlotPool> given = {pools.full, pools.window, pools.state};
  for (const PoolKind pool : kPoolKinds) {
    if (!uses_[pool]) continue;
    slots_[pool].capacity = slots_[pool].free = given[pool].slots.value_or(kUnboundedSlots);
  }
  root_.parts[kFullPool].on_gpu = true;
}

// The deepest node whose first page is on the path is the last one that the path meets.
template <typename RunAt, typename Common>
RadixTree::Reach RadixTree::FindAlong(TokenCount limit, RunAt run_at, Common common) {
  for (TokenCount end = limit; end > 0;) {
    const TokenPath::Run run = run_at(end - 1);
    const auto found = strands_.find(run.key);
    if (found != strands_.end() && found->second->nodes.front()->begin < end) {
      const std::vector<RadixNode*>& nodes = found->second->nodes;
      RadixNode* node = nodes.back()->begin < end
                            ? nodes.back()
                            : *(std::ranges::lower_bound(nodes, end, {}, &RadixNode::begin) - 1);
      if (run_at(node->end - 1).key == node->last_key) return {node, std::min(node->end, limit)};
      return {node, std::min(WholePages(common(PathThrough(node)), page_size_), limit)};
    }
    end = WholePages(run.begin, page_size_);
  }
  return {&root_, 0};
}

RadixTree::Reach RadixTree::Find(const TokenPath& path, TokenCount limit) {
  return FindAlong(
      limit, [&](TokenCount token) { return path.RunAt(token); },
      [&](const TokenPath& other) { return other.CommonTokens(path); });
}

RadixTree::Reach RadixTree::Find(const Path& prompt, TokenCount limit) {
  return FindAlong(
      limit, [&](TokenCount token) { return TokenPath::RunOn(prompt, token, rules_.lookahead); },
      [&](const TokenPath& other) { return other.CommonTokens(prompt); });
}

const TokenPath& RadixTree::PathThrough(const RadixNode* node) {
  scratch_.Assign(trace_, node->author, rules_, node->author_is_refused);
  return scratch_;
}

Strand* RadixTree::StrandOf(TokenKey key) {
  Strand*& strand = strands_[key];
  if (strand == nullptr) (strand = spare_strands_.Get())->key = key;
  return strand;
}

RadixNode* RadixTree::AddLeaf(RadixNode* parent, const TokenPath& path, TokenCount end) {
  RadixNode* leaf = spare_nodes_.Get();
  ++clock_;
  *leaf = {.parent = parent,
           .strand = StrandOf(path.KeyAt(parent->end + page_size_ - 1)),
           .begin = parent->end,
           .end = end,
           .last_key = path.KeyAt(end - 1),
           .author = path.id(),
           .author_is_refused = path.is_refused(),
           .passed = clock_,
           .created = clock_,
           .sibling_order = clock_};
  leaf->strand->nodes.push_back(leaf);
  ++parent->children;
  PlaceOnGpu(leaf, kFullPool);
  return leaf;
}

RadixNode* RadixTree::Split(RadixNode* node, TokenCount at) {
  assert(node->begin < at && at < node->end && at % page_size_ == 0);
  const TokenPath& path = PathThrough(node);
  RadixNode* upper = spare_nodes_.Get();
  *upper = {.parent = node->parent,
            .strand = node->strand,
            .begin = node->begin,
            .end = at,
            .last_key = path.KeyAt(at - 1),
            .author = node->author,
            .author_is_refused = node->author_is_refused,
            .children = 1,
            .gpu_children = node->on_gpu() ? 1 : 0,
            .hits = node->hits,
            .touched = ++clock_,
            .created = node->created,
            .sibling_order = node->sibling_order,
            .being_written = node->being_written,
            .being_loaded_for = node->being_loaded_for};
  for (const PoolKind pool : {kFullPool, kWindowPool}) {
    const RadixNode::Part& part = node->parts[pool];
    upper->parts[pool] = {.on_gpu = part.on_gpu,
                          .on_host = part.on_host,
                          .locks = pool == kFullPool ? 0 : part.locks,
                          .host_locks = part.host_locks};
  }
  node->parent = upper;
  node->begin = at;
  node->touched = node->sibling_order = ++clock_;
  SplitStrand(upper, node, path.KeyAt(at + page_size_ - 1));
  if (uses_[kWindowPool]) SplitWindow(upper, node);
  UpdateLeaf(node);
  TrackDuplicate(upper);
  return upper;
}

// If the lower part has another key, it moves from the end of its strand to the start of the next.
void RadixTree::SplitStrand(RadixNode* upper, RadixNode* lower, TokenKey lower_key) {
  Strand& above = *upper->strand;
  if (above.key == lower_key) {
    InsertInPathOrder(above.nodes, upper);
    return;
  }
  Strand& below = *StrandOf(lower_key);
  assert(above.nodes.back() == lower);
  above.nodes.back() = upper;
  lower->strand = &below;
  below.nodes.insert(below.nodes.begin(), lower);
  if (std::int32_t& locks = lower->parts[kFullPool].locks; locks > 0) {
    above.locked.back() = upper;
    upper->parts[kFullPool].locks = 1;
    if (!below.locked.empty()) --locks;
    if (locks > 0) below.locked.insert(below.locked.begin(), lower);
  }
  if (lower->Has(kStatePool, true)) {
    above.with_state.pop_back();
    below.with_state.insert(below.with_state.begin(), lower);
  }
}

void RadixTree::SplitWindow(RadixNode* upper, RadixNode* lower) {
  const RadixNode::Part& part = lower->parts[kWindowPool];
  if (part.on_gpu) {
    gpu_windows_.Place(upper, lower);
  } else if (part.on_host && part.host_locks == 0) {
    host_windows_.AddIfAbsent(lower);
    host_windows_.Place(upper, lower);
  }
}

void RadixTree::Delete(RadixNode* leaf) {
  assert(leaf->children == 0 && leaf->parts[kFullPool].locks == 0);
  for (const PoolKind pool : kPoolKinds) DropFromHost(leaf, pool);
  DropFromGpu(leaf, kFullPool);
  duplicates_.Remove(leaf);
  Strand* strand = leaf->strand;
  assert(strand->nodes.back() == leaf);
  strand->nodes.pop_back();
  if (strand->nodes.empty()) {
    strands_.erase(strand->key);
    spare_strands_.Put(strand);
  }
  RadixNode* parent = leaf->parent;
  if (--parent->children == 0 && !parent->on_gpu()) UpdateLeaf(parent);
  spare_nodes_.Put(leaf);
}

std::vector<RadixNode*> RadixTree::StatesAbove(const RadixNode* node) {
  std::vector<RadixNode*> found;
  for (node = node->parent; !node->is_root(); node = node->strand->parent()) {
    const std::vector<RadixNode*>& states = node->strand->with_state;
    found.insert(found.begin(), states.begin(),
                 std::ranges::upper_bound(states, node->end, {}, &RadixNode::end));
  }
  return found;
}

void RadixTree::PlaceOnGpu(RadixNode* node, PoolKind pool) {
  RadixNode::Part& part = node->parts[pool];
  assert(!part.on_gpu && node->parent->on_gpu());
  part.on_gpu = true;
  slots_[pool].in_tree += node->SlotsIn(pool);
  if (pool == kFullPool) {
    if (node->parent->gpu_children++ == 0) UpdateLeaf(node->parent);
    UpdateLeaf(node);
    return;
  }
  if (part.locks > 0) slots_[pool].locked += node->SlotsIn(pool);
  gpu_lru(pool).Place(node);
  if (pool == kStatePool && !part.on_host) TrackState(node);
}

void RadixTree::PlaceOnHost(RadixNode* node, PoolKind pool) {
  assert(node->parts[pool].on_gpu && !node->parts[pool].on_host);
  node->parts[pool].on_host = true;
}

void RadixTree::DropFromGpu(RadixNode* node, PoolKind pool) {
  RadixNode::Part& part = node->parts[pool];
  if (!part.on_gpu) return;
  assert(part.locks == 0);
  part.on_gpu = false;
  slots_[pool].in_tree -= node->SlotsIn(pool);
  slots_[pool].free += node->SlotsIn(pool);
  if (pool == kFullPool) {
    DropFromGpu(node, kWindowPool);
    DropFromGpu(node, kStatePool);
    if (!std::exchange(node->being_written_back, false)) LeaveParent(node);
    UpdateLeaf(node);
  } else if (part.on_host) {
    host_lru(pool).Place(node);
  } else {
    gpu_lru(pool).Remove(node);
    if (pool == kStatePool) TrackState(node);
  }
}

void RadixTree::DropFromHost(RadixNode* node, PoolKind pool) {
  RadixNode::Part& part = node->parts[pool];
  if (!part.on_host) return;
  part.on_host = false;
  slots_[pool].host_free += node->SlotsIn(pool);
  if (part.on_gpu) return;
  if (pool == kFullPool) {
    UpdateLeaf(node);
    return;
  }
  host_lru(pool).Remove(node);
  if (pool == kStatePool) TrackState(node);
}

void RadixTree::BeginWriteBack(RadixNode* leaf) {
  leaf->being_written_back = true;
  UpdateLeaf(leaf);
  LeaveParent(leaf);
}

void RadixTree::LeaveParent(RadixNode* node) {
  RadixNode* parent = node->parent;
  parent->passed = std::max(parent->passed, node->passed);
  if (--parent->gpu_children == 0) UpdateLeaf(parent);
}

// The node has just gained its only copy of a state, or lost its last.
void RadixTree::TrackState(RadixNode* node) {
  if (node->Has(kStatePool, true)) {
    InsertInPathOrder(node->strand->with_state, node);
  } else {
    EraseInPathOrder(node->strand->with_state, node);
  }
}

void RadixTree::TrackDuplicate(RadixNode* node) {
  if (node->on_gpu() && node->on_host() && !node->being_written_back &&
      node->being_loaded_for == nullptr) {
    duplicates_.AddIfAbsent(node);
  } else {
    duplicates_.Remove(node);
  }
}

// Where the whole nodes begin that cover the window before the end of `node`.
TokenCount RadixTree::WindowBegin(const RadixNode* node) const {
  const TokenCount end = node->end;
  while (!node->is_root() && end - node->end < window_) node = node->parent;
  return node->end;
}

RadixLock RadixTree::Lock(RadixNode* node) {
  if (node->is_root()) return {};
  RadixLock lock = {.node = node, .gpu_node = node, .window_begin = WindowBegin(node)};
  while (!lock.gpu_node->on_gpu()) lock.gpu_node = lock.gpu_node->parent;
  for (; node->end > lock.window_begin; node = node->parent) {
    if (node->parts[kWindowPool].on_gpu) lock.window_tokens += node->size();
  }
  Relock(lock);
  return lock;
}

void RadixTree::ChangeLocks(const RadixLock& lock, int change) {
  if (lock.node == nullptr) return;
  ChangeFullLocks(lock.gpu_node, change);
  for (RadixNode* node = lock.node; node->end > lock.window_begin; node = node->parent) {
    ChangePartLocks(node, kWindowPool, change);
  }
  if (uses_[kStatePool]) ChangePartLocks(lock.node, kStatePool, change);
}

// A strand is locked down to its deepest locked node, and holds one lock on its parent meanwhile.
void RadixTree::ChangeFullLocks(RadixNode* node, int change) {
  const int turning_count = change > 0 ? 1 : 0;
  while (!node->is_root() && (node->parts[kFullPool].locks += change) == turning_count) {
    Strand& strand = *node->strand;
    const TokenCount locked_end = strand.locked_end();
    (change > 0 ? InsertInPathOrder(strand.locked, node) : EraseInPathOrder(strand.locked, node));
    slots_[kFullPool].locked += strand.locked_end() - locked_end;
    if (node->gpu_children == 0) UpdateLeaf(node);
    if (std::ssize(strand.locked) != turning_count) return;
    node = strand.parent();
  }
}

void RadixTree::ChangePartLocks(RadixNode* node, PoolKind pool, int change) {
  RadixNode::Part& part = node->parts[pool];
  const bool was_locked = part.locks > 0;
  part.locks += change;
  if (part.on_gpu && was_locked != (part.locks > 0)) {
    slots_[pool].locked += change * node->SlotsIn(pool);
  }
}

HostLock RadixTree::LockOnHost(RadixNode* node) {
  if (node->is_root()) return {};
  const HostLock lock = {node, node->begin, WindowBegin(node)};
  ChangeHostLocks(lock, 1);
  return lock;
}

void RadixTree::UnlockOnHost(const HostLock& lock) {
  if (lock.node != nullptr) ChangeHostLocks(lock, -1);
}

// A window or state is out of the host's LRU while it is locked, and returns as the newest.
void RadixTree::ChangeHostLocks(const HostLock& lock, int change) {
  const ByPool<TokenCount> begins = {lock.begin, lock.window_begin, lock.node->begin};
  for (const PoolKind pool : kPoolKinds) {
    if (!uses_[pool]) continue;
    for (RadixNode* node = lock.node; node->end > begins[pool]; node = node->parent) {
      RadixNode::Part& part = node->parts[pool];
      part.host_locks += change;
      if (pool == kFullPool) {
        UpdateLeaf(node);
      } else if (part.host_locks > 0) {
        host_lru(pool).Remove(node);
      } else if (part.on_host && !part.on_gpu) {
        host_lru(pool).AddIfAbsent(node);
      }
    }
  }
}

void RadixTree::Touch(RadixNode* node) {
  if (node->is_root()) return;
  if (uses_[kWindowPool]) {
    RadixNode* newer = nullptr;
    for (RadixNode* in = node; !in->is_root() && node->end - in->end < window_ + page_size_;
         in = in->parent) {
      if (in->parts[kWindowPool].on_gpu) gpu_windows_.Place(in, std::exchange(newer, in));
    }
  }
  ++clock_;
  for (;; node = node->parent) {
    node->passed = clock_;
    if (node->heap != nullptr) UpdateLeaf(node);
    if (node->on_gpu()) return;
  }
}

void RadixTree::UpdateLeaf(RadixNode* node) {
  if (node->heap != nullptr) node->heap->Remove(node);
  if (node->is_root()) return;
  const RadixNode::Part& part = node->parts[kFullPool];
  if (part.on_gpu) {
    if (node->gpu_children > 0 || part.locks > 0 || node->being_written_back) return;
    gpu_leaves_.Add(node, RankOf(node));
  } else if (part.on_host && node->children == 0 && part.host_locks == 0) {
    host_leaves_.Add(node, RankOf(node));
  }
}

std::int64_t RadixTree::RankOf(const RadixNode* node) {
  if (!ranks_) return 0;
  const std::int64_t rank = eviction_
                                .RankOf({.chain = TokenPath::ChainOf(node->last_key),
                                         .first_end = node->end,
                                         .last_end = node->end,
                                         .uses = node->hits,
                                         .created = node->created,
                                         .is_copy = node->author_is_refused})
                                .value;
  highest_rank_ = std::max(highest_rank_, rank);
  return rank;
}

RadixNode* RadixTree::FirstLeaf(bool on_host) {
  if (ranks_ && eviction_.HasExpired(highest_rank_)) {
    highest_rank_ = -kNever;
    for (const LeafHeap* heap : {&gpu_leaves_, &host_leaves_}) {
      for (RadixNode* leaf : heap->Nodes()) UpdateLeaf(leaf);
    }
  }
  const LeafHeap& heap = on_host ? host_leaves_ : gpu_leaves_;
  return heap.empty() ? nullptr : heap.first();
}

}  // namespace kvsim::internal
