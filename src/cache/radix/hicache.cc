#include "cache/radix/hicache.h"

#include <algorithm>
#include <ranges>

#include "absl/container/flat_hash_map.h"
#include "base/fail.h"

namespace kvsim::internal {

HiCache::HiCache(RadixTree& tree, const SlotPools& pools, const HiCacheConfig& config)
    : tree_(tree),
      policy_(config.write_policy),
      slot_bytes_{pools.full.slot_bytes, pools.window.slot_bytes, pools.state.slot_bytes} {
  const ByPool<std::int64_t> slots = HostSlots(pools, config);
  for (const PoolKind pool : kPoolKinds) {
    tree.slots(pool).host_capacity = tree.slots(pool).host_free = slots[pool];
  }
}

ByteCount HiCache::BytesOf(const ByPool<std::int64_t>& slots) const {
  ByteCount bytes = 0;
  for (const PoolKind pool : kPoolKinds) bytes += slots[pool] * slot_bytes_[pool];
  return bytes;
}

ByteCount HiCache::resident_bytes() const {
  ByPool<std::int64_t> used;
  for (const PoolKind pool : kPoolKinds) {
    used[pool] = tree_.slots(pool).host_capacity - tree_.slots(pool).host_free;
  }
  return BytesOf(used);
}

// The nodes in the window before the end of `node` whose window slots are on the GPU only.
template <typename Node>
std::vector<Node*> HiCache::UnwrittenWindow(Node* node) const {
  std::vector<Node*> found;
  for (const TokenCount end = node->end; !node->is_root() && end - node->end < tree_.window();
       node = node->parent) {
    if (node->being_written || !node->Has(kWindowPool, true)) break;
    if (!node->parts[kWindowPool].on_host) found.push_back(node);
  }
  return found;
}

bool HiCache::LacksParts(const RadixNode* node) const {
  const RadixNode::Part& state = node->parts[kStatePool];
  return (state.on_gpu && !state.on_host) || !UnwrittenWindow(node).empty();
}

void HiCache::Describe(Backup& backup) const {
  const RadixNode::Part& state = backup.node->parts[kStatePool];
  backup.slots = {backup.node->on_host() ? 0 : backup.node->size().value(), 0,
                  state.on_gpu && !state.on_host ? 1 : 0};
  backup.windows = UnwrittenWindow(backup.node);
  for (const RadixNode* node : backup.windows) backup.slots[kWindowPool] += node->size();
}

// --- Writing through

void HiCache::OnHit(RadixNode* node) {
  const int threshold = policy_ == HiCacheWritePolicy::kWriteThrough ? 1 : 2;
  if (!node->on_host() && node->hits >= threshold) Ask(node);
}

void HiCache::OnInsertEnd(RadixNode* node) {
  if (!writes_back() && node->on_host() && !node->being_written && LacksParts(node)) Ask(node);
}

// Asks for the node, after those of its ancestors that are not on the host.
void HiCache::Ask(RadixNode* node) {
  const auto first = std::ssize(asked_);
  do {
    if (!std::exchange(node->write_asked, true)) asked_.push_back({.lock = tree_.Lock(node)});
    node = node->parent;
  } while (!node->is_root() && !node->on_host());
  std::reverse(asked_.begin() + first, asked_.end());
}

// A split since the asking may have made an ancestor that was never asked for.
std::vector<HiCache::Backup> HiCache::TakeAskedAncestorsFirst() {
  absl::flat_hash_map<const RadixNode*, RadixLock> locks;
  TokenCount shallowest = kNever;
  for (const Copy& copy : asked_) {
    locks[copy.lock.node] = copy.lock;
    shallowest = std::min(shallowest, copy.lock.node->end);
  }
  std::vector<Backup> backups;
  const std::int64_t seen = tree_.NewMark();
  for (const Copy& copy : std::exchange(asked_, {})) {
    const auto first = std::ssize(backups);
    for (RadixNode* node = copy.lock.node;
         !node->is_root() && node->mark != seen && (!node->on_host() || node->end >= shallowest);
         node = node->parent) {
      node->mark = seen;
      if (const auto asked = locks.find(node); asked != locks.end()) {
        backups.push_back({.node = node, .lock = asked->second});
      } else if (!node->on_host()) {
        backups.push_back({.node = node});
      }
    }
    std::reverse(backups.begin() + first, backups.end());
  }
  return backups;
}

// UnifiedRadixCache._drain_queued_backups. No node is covered twice in one batch.
std::optional<ByteCount> HiCache::StartWrites() {
  if (asked_.empty()) return std::nullopt;
  std::vector<Backup> backups = TakeAskedAncestorsFirst();
  std::vector<Backup> batch;
  std::int64_t covered = tree_.NewMark();
  const auto is_covered = [&](const RadixNode* node) { return node->mark == covered; };
  for (Backup& backup : backups) {
    Describe(backup);
    if (!backup.empty() &&
        (is_covered(backup.node) || std::ranges::any_of(backup.windows, is_covered))) {
      WriteBatch(batch);
      covered = tree_.NewMark();
      Describe(backup);
    }
    const RadixNode* parent = backup.node->parent;
    if (backup.empty() || !(parent->is_root() || parent->on_host() || is_covered(parent))) {
      Abandon(backup);
      continue;
    }
    backup.node->mark = covered;
    for (RadixNode* node : backup.windows) node->mark = covered;
    batch.push_back(std::move(backup));
  }
  WriteBatch(batch);
  return writes_.Start();
}

// What does not fit as a whole is tried node by node.
void HiCache::WriteBatch(std::vector<Backup>& batch) {
  if (!batch.empty() && !WriteThrough(batch)) {
    for (Backup& backup : batch) {
      Describe(backup);
      const RadixNode* parent = backup.node->parent;
      const bool may_follow = parent->is_root() || parent->on_host();
      if (!may_follow || backup.empty() || !WriteThrough({&backup, 1})) Abandon(backup);
    }
  }
  batch.clear();
}

bool HiCache::WriteThrough(std::span<Backup> backups) {
  if (!Store(backups)) return false;
  for (const Backup& backup : backups) {
    backup.node->write_asked = backup.node->being_written = true;
    for (RadixNode* node : backup.windows) node->being_written = true;
    writes_.open.push_back(
        {.lock = backup.lock.node != nullptr ? backup.lock : tree_.Lock(backup.node),
         .begin = (backup.windows.empty() ? backup.node : backup.windows.back())->begin});
    ++writes_.unstarted;
    writes_.unstarted_bytes += BytesOf(backup.slots);
  }
  return true;
}

void HiCache::Abandon(const Backup& backup) {
  backup.node->write_asked = false;
  tree_.Unlock(backup.lock);
}

void HiCache::FinishOldestWrites() {
  for (std::size_t left = writes_.batch_sizes.front(); left > 0; --left) {
    const Copy& copy = writes_.open.front();
    copy.lock.node->write_asked = false;
    for (RadixNode* node = copy.lock.node; node->end > copy.begin; node = node->parent) {
      node->being_written = false;
    }
    tree_.Unlock(copy.lock);
    writes_.open.pop_front();
  }
  writes_.batch_sizes.pop_front();
}

std::optional<ByteCount> HiCache::Copies::Start() {
  if (unstarted == 0) return std::nullopt;
  batch_sizes.push_back(std::exchange(unstarted, 0));
  return std::exchange(unstarted_bytes, 0);
}

// Takes host slots for all or none. The full pool evicts what it lacks; the others, when they lack
// any, evict as much as they need in all.
bool HiCache::Store(std::span<Backup> backups) {
  ByPool<std::int64_t> needed{};
  for (const Backup& backup : backups) {
    for (const PoolKind pool : kPoolKinds) needed[pool] += backup.slots[pool];
  }
  for (const PoolKind pool : {kFullPool, kStatePool, kWindowPool}) {
    const std::int64_t& free = tree_.slots(pool).host_free;
    if (free >= needed[pool]) continue;
    (pool == kFullPool ? EvictFull(needed[pool] - free) : EvictParts(pool, needed[pool]));
    if (free < needed[pool]) return false;
  }
  for (const PoolKind pool : kPoolKinds) tree_.slots(pool).host_free -= needed[pool];
  for (const Backup& backup : backups) {
    for (const PoolKind pool : {kFullPool, kStatePool}) {
      if (backup.slots[pool] > 0) RadixTree::PlaceOnHost(backup.node, pool);
    }
    for (RadixNode* node : backup.windows) RadixTree::PlaceOnHost(node, kWindowPool);
  }
  stored_bytes_ += BytesOf(needed);
  return true;
}

// --- Writing back

bool HiCache::WriteBack(RadixNode* node, std::vector<RadixNode*>& covered) {
  Backup backup = {.node = node};
  Describe(backup);
  if (!Store({&backup, 1})) return false;
  written_back_ += BytesOf(backup.slots);
  for (RadixNode* ancestor : std::views::reverse(backup.windows)) {
    if (ancestor == node) continue;
    covered.push_back(ancestor);
    tree_.TrackDuplicate(ancestor);
  }
  covered.push_back(node);
  tree_.duplicates().AddIfAbsent(node);
  return true;
}

void HiCache::WriteBackPart(RadixNode* node, PoolKind pool) {
  if (node->parts[pool].on_host || (pool == kWindowPool && node->on_host())) return;
  Backup backup = {.node = node};
  Describe(backup);
  if (tree_.slots(pool).host_free < backup.slots[pool]) EvictParts(pool, backup.slots[pool]);
  std::vector<RadixNode*> covered;
  if (WriteBack(node, covered)) tree_.TrackDuplicate(node);
}

// --- Loading

void HiCache::AddLoad(const HostLock& lock, TokenCount begin, const ByPool<std::int64_t>& slots) {
  for (RadixNode* node = lock.node; writes_back() && node->end > begin; node = node->parent) {
    node->being_loaded_for = lock.node;
  }
  loads_.open.push_back({tree_.Lock(lock.node), begin, lock});
  ++loads_.unstarted;
  loads_.unstarted_bytes += BytesOf(slots);
  loaded_bytes_ += BytesOf(slots);
}

std::optional<ByteCount> HiCache::StartLoads() { return loads_.Start(); }

void HiCache::FinishOldestLoads() {
  for (std::size_t left = loads_.batch_sizes.front(); left > 0; --left) {
    const Copy& copy = loads_.open.front();
    tree_.Unlock(copy.lock);
    tree_.UnlockOnHost(copy.host_lock);
    for (RadixNode* node = copy.lock.node; writes_back() && node->end > copy.begin;
         node = node->parent) {
      node->being_loaded_for = nullptr;
      tree_.TrackDuplicate(node);
    }
    loads_.open.pop_front();
  }
  loads_.batch_sizes.pop_front();
}

// --- Making room

void HiCache::EvictFull(std::int64_t slots) {
  const std::int64_t& free = tree_.slots(kFullPool).host_free;
  const std::int64_t target = free + slots;
  if (writes_back()) EvictDuplicates(target);
  while (free < target) {
    RadixNode* leaf = tree_.FirstLeaf(/*on_host=*/true);
    if (leaf == nullptr) return;
    tree_.Delete(leaf);
  }
}

// Copies of what is on the GPU too go first. Those of leaves, which will soon be wanted, go last.
void HiCache::EvictDuplicates(std::int64_t target) {
  NodeList& duplicates = tree_.duplicates();
  for (const bool spares_leaves : {true, false}) {
    RadixNode* next = duplicates.oldest();
    while (next != nullptr && tree_.slots(kFullPool).host_free < target) {
      RadixNode* node = std::exchange(next, duplicates.NewerThan(next));
      if (node->on_gpu() && node->on_host() && !node->being_written_back) {
        const bool is_pinned =
            node->being_loaded_for != nullptr || node->parts[kFullPool].host_locks > 0;
        if (is_pinned || (spares_leaves && tree_.IsGpuLeaf(node))) continue;
        tree_.DropFromHost(node, kFullPool);
      }
      duplicates.Remove(node);
    }
  }
}

void HiCache::EvictParts(PoolKind pool, std::int64_t slots) {
  const std::int64_t& free = tree_.slots(pool).host_free;
  const std::int64_t target = free + slots;
  const NodeList& lru = tree_.host_lru(pool);
  for (RadixNode* next = lru.oldest(); next != nullptr && free < target;) {
    RadixNode* node = std::exchange(next, lru.NewerThan(next));
    if (node->parts[pool].host_locks > 0) continue;
    if (tree_.IsHostLeaf(node)) {
      tree_.Delete(node);
      continue;
    }
    tree_.DropFromHost(node, pool);
    if (pool == kWindowPool) tree_.DropFromHost(node, kStatePool);
  }
}

ByPool<std::int64_t> HostSlots(const SlotPools& pools, const HiCacheConfig& config) {
  const ByPool<SlotPool> on_gpu = {pools.full, pools.window, pools.state};
  const ByPool<Tokens> pages = {pools.page_size, pools.page_size, 1};
  // On the GPU each pool has one more page, which is never used.
  const auto buffer_slots = [&](PoolKind pool) {
    return static_cast<double>(on_gpu[pool].slots.value_or(0) + pages[pool]);
  };
  double gpu_bytes = 0;
  for (const PoolKind pool : kPoolKinds) {
    gpu_bytes += buffer_slots(pool) * static_cast<double>(on_gpu[pool].slot_bytes);
  }
  ByPool<std::int64_t> slots{};
  for (const PoolKind pool : kPoolKinds) {
    if (pool != kFullPool && !on_gpu[pool].exists()) continue;
    const double wanted = config.bytes
                              ? buffer_slots(pool) * static_cast<double>(*config.bytes) / gpu_bytes
                              : static_cast<double>(on_gpu[pool].slots.value_or(0)) * config.ratio;
    slots[pool] =
        (static_cast<std::int64_t>(std::min<double>(wanted, kMaxPoolBytes)) / pages[pool] + 1) *
        pages[pool];
  }
  return slots;
}

ByteCount HostBytes(const SlotPools& pools, const HiCacheConfig& config) {
  const ByPool<std::int64_t> slots = HostSlots(pools, config);
  const ByPool<SlotPool> on_gpu = {pools.full, pools.window, pools.state};
  double bytes = 0;
  for (const PoolKind pool : kPoolKinds)
    bytes += static_cast<double>(slots[pool]) * static_cast<double>(on_gpu[pool].slot_bytes);
  if (bytes > static_cast<double>(kMaxPoolBytes))
    Fail("HiCache would take over 64 PiB; lower --hicache-ratio");
  return static_cast<Bytes>(bytes);
}

}  // namespace kvsim::internal
