#pragma once

#include <cstdint>
#include <map>
#include <utility>

#include "cache/extent.h"

namespace kvsim::internal {

// Evictable extents by key, and within a key in the order in which they were added.
class EvictionQueue {
 public:
  using Key = std::pair<std::int64_t, std::int64_t>;

  bool empty() const { return lanes_.empty(); }
  // REQUIRES: !empty().
  Extent* first() const { return static_cast<Extent*>(lanes_.begin()->second.newer); }
  Extent* first_of_last_key() const { return static_cast<Extent*>(lanes_.rbegin()->second.newer); }
  Key last_key() const { return lanes_.rbegin()->first; }

  void Add(Extent* extent, Key key) {
    if (recent_ == nullptr || recent_->key != key) OpenLane(key);
    AddAfter(recent_->older, extent);
  }

  static void AddAfter(QueueLink* queued, Extent* added) {
    added->older = queued;
    added->newer = queued->newer;
    queued->newer->older = added;
    queued->newer = added;
  }

  void Remove(Extent* extent) {
    extent->older->newer = extent->newer;
    extent->newer->older = extent->older;
    if (extent->older == extent->newer) CloseLane(static_cast<Lane*>(extent->older));
    extent->older = extent->newer = nullptr;
  }

  // Errs only towards false.
  bool IsNewest(const Extent& extent, Key key) const {
    return recent_ != nullptr && recent_->older == &extent && recent_->key == key;
  }
  static bool Contains(const Extent& extent) { return extent.older != nullptr; }

 private:
  // The head of a ring of extents, which is never left empty.
  struct Lane : QueueLink {
    Key key;
  };

  [[gnu::noinline]] void OpenLane(Key key) {
    auto [place, is_new] = lanes_.try_emplace(key);
    recent_ = &place->second;
    if (is_new) *recent_ = {{recent_, recent_}, key};
  }

  [[gnu::noinline]] void CloseLane(Lane* lane) {
    if (recent_ == lane) recent_ = nullptr;
    lanes_.erase(Key(lane->key));
  }

  std::map<Key, Lane> lanes_;
  Lane* recent_ = nullptr;
};

}  // namespace kvsim::internal
