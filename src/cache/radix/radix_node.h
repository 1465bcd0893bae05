// A node of SGLang's radix tree, and the containers that nodes are threaded into.
#pragma once

#include <array>
#include <cassert>
#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

#include "base/count.h"
#include "cache/radix/token_path.h"

namespace kvsim::internal {

enum PoolKind : std::uint8_t { kFullPool, kWindowPool, kStatePool };
inline constexpr std::array kPoolKinds = {kFullPool, kWindowPool, kStatePool};
template <typename T>
using ByPool = std::array<T, kPoolKinds.size()>;

class LeafHeap;
class NodeList;
struct Strand;

// Whole pages of tokens, [begin, end) of every path through it. Slots are only counted.
struct RadixNode {
  // Its slots in one pool: one for each token, or one for the state after its last token.
  struct Part {
    bool on_gpu = false;
    bool on_host = false;
    std::int32_t locks = 0;  // in the full pool, only its own and its locked strands'
    std::int32_t host_locks = 0;

    NodeList* list = nullptr;
    RadixNode* older = nullptr;
    RadixNode* newer = nullptr;
  };

  RadixNode* parent = nullptr;
  Strand* strand = nullptr;
  TokenCount begin;
  TokenCount end;
  TokenKey last_key = 0;
  RequestId author = 0;  // whose path it lies on
  bool author_is_refused = false;
  std::int32_t children = 0;
  std::int32_t gpu_children = 0;  // without those that are being written back
  std::int32_t hits = 0;

  // When it was last used alone, and when last as a prefix. A use of a prefix is written on its
  // deepest node only, and reaches the parent when that node leaves the GPU.
  std::int64_t touched = 0;
  std::int64_t passed = 0;
  std::int64_t created = 0;
  std::int64_t sibling_order = 0;

  LeafHeap* heap = nullptr;
  std::size_t heap_index = 0;
  ByPool<Part> parts;

  bool write_asked = false;    // it has a copy to the host of its own, queued or under way
  bool being_written = false;  // by that copy or a descendant's
  bool being_written_back = false;
  const RadixNode* being_loaded_for = nullptr;
  std::int64_t mark = 0;  // for walks that visit each node once

  TokenCount size() const { return end - begin; }
  std::int64_t SlotsIn(PoolKind pool) const { return pool == kStatePool ? 1 : size().value(); }
  bool is_root() const { return parent == nullptr; }
  bool on_gpu() const { return parts[kFullPool].on_gpu; }
  bool on_host() const { return parts[kFullPool].on_host; }
  bool Has(PoolKind pool, bool host_counts) const {
    return parts[pool].on_gpu || (host_counts && parts[pool].on_host);
  }
  std::int64_t last_use() const { return touched > passed ? touched : passed; }
};

// The nodes whose first pages have one key. Each is the parent of the next, and a path crosses few
// strands however many nodes it has. So nothing needs to walk a whole path node by node.
struct Strand {
  TokenKey key = 0;
  // Each is in the order of the path.
  std::vector<RadixNode*> nodes;
  std::vector<RadixNode*> locked;
  std::vector<RadixNode*> with_state;

  RadixNode* parent() const { return nodes.front()->parent; }
  TokenCount locked_end() const {
    return locked.empty() ? nodes.front()->begin : locked.back()->end;
  }
};

// Nodes from the oldest to the newest, linked through their parts in one pool.
class NodeList {
 public:
  explicit NodeList(PoolKind pool) : pool_(pool) {}
  NodeList(const NodeList&) = delete;
  NodeList& operator=(const NodeList&) = delete;

  RadixNode* oldest() const { return oldest_; }
  RadixNode* NewerThan(const RadixNode* node) const { return node->parts[pool_].newer; }
  bool Contains(const RadixNode* node) const { return node->parts[pool_].list == this; }

  // Puts `node` just before `newer`, or last if that is null. It leaves any list that it was in.
  void Place(RadixNode* node, RadixNode* newer = nullptr) {
    RadixNode::Part& part = node->parts[pool_];
    if (part.list != nullptr) part.list->Remove(node);
    part.list = this;
    part.newer = newer;
    part.older = std::exchange(OlderLink(newer), node);
    NewerLink(part.older) = node;
  }
  void AddIfAbsent(RadixNode* node) {
    if (!Contains(node)) Place(node);
  }
  // Does nothing if it is not in this list.
  void Remove(RadixNode* node) {
    RadixNode::Part& part = node->parts[pool_];
    if (part.list != this) return;
    OlderLink(part.newer) = part.older;
    NewerLink(part.older) = part.newer;
    part.list = nullptr;
  }

 private:
  RadixNode*& OlderLink(RadixNode* node) { return node ? node->parts[pool_].older : newest_; }
  RadixNode*& NewerLink(RadixNode* node) { return node ? node->parts[pool_].newer : oldest_; }

  PoolKind pool_;
  RadixNode* oldest_ = nullptr;
  RadixNode* newest_ = nullptr;
};

// Leaves in the order of eviction: by rank, then by last use. Any can be removed.
class LeafHeap {
 public:
  bool empty() const { return entries_.empty(); }
  RadixNode* first() const { return entries_.front().node; }
  std::vector<RadixNode*> Nodes() const {
    std::vector<RadixNode*> nodes;
    nodes.reserve(entries_.size());
    for (const Entry& entry : entries_) nodes.push_back(entry.node);
    return nodes;
  }

  void Add(RadixNode* node, std::int64_t rank) {
    assert(node->heap == nullptr);
    node->heap = this;
    entries_.emplace_back();
    Settle(entries_.size() - 1, {{rank, node->last_use()}, node});
  }
  void Remove(RadixNode* node) {
    assert(node->heap == this);
    node->heap = nullptr;
    const Entry last = entries_.back();
    entries_.pop_back();
    if (last.node != node) Settle(node->heap_index, last);
  }

 private:
  struct Entry {
    std::pair<std::int64_t, std::int64_t> order;
    RadixNode* node = nullptr;
  };

  // Moves the gap at `index` up or down to where `entry` belongs.
  void Settle(std::size_t index, const Entry& entry) {
    for (; index > 0 && entry.order < entries_[(index - 1) / 2].order; index = (index - 1) / 2) {
      Put(index, entries_[(index - 1) / 2]);
    }
    for (std::size_t child = 2 * index + 1; child < entries_.size(); child = 2 * index + 1) {
      if (child + 1 < entries_.size() && entries_[child + 1].order < entries_[child].order) ++child;
      if (entry.order <= entries_[child].order) break;
      Put(std::exchange(index, child), entries_[child]);
    }
    Put(index, entry);
  }
  void Put(std::size_t index, const Entry& entry) {
    entries_[index] = entry;
    entry.node->heap_index = index;
  }

  std::vector<Entry> entries_;
};

}  // namespace kvsim::internal
