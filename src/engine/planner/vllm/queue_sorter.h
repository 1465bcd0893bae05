#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "cache/cache_observer.h"
#include "engine/core/paged_request.h"
#include "engine/core/run_context.h"
#include "engine/core/waiting_queue.h"
#include "engine/planner/vllm/kv_manager.h"

namespace kvsim::internal {

// Reorders the waiting queue by what a paged cache has of each request.
class QueueSorter final : private CacheObserver {
 public:
  QueueSorter(const RankContext& rank, WaitingQueue& waiting, KvManager& kv,
              std::function<PagedRequest&(RequestId)> request_of);

  // Whether any pass over the queue could find it in another order, so that none may be left out.
  bool is_active() const {
    return waiting_.order().arrange != nullptr || (window_ > 1 && waiting_.size() > 1);
  }

  // vLLM's cache-aware window, which is sorted even if the step has no room.
  // [_reorder_waiting_by_cached_prefix]
  void SortWindow(std::int64_t epoch) {
    if (window_ > 1 && waiting_.size() > 1) SortWindowOnce(epoch);
  }
  // How many blocks can be taken, with nothing else changing, before SortWindow has work to do.
  BlockCount UnnoticedTakes(std::int64_t epoch) const;
  // The queue order's own arrangement, before a pass.
  void Arrange();

 private:
  void OnStored(ChainId chain, int group, Range positions) override {
    NoteChange(chain, group, positions);
  }
  void OnEvicted(ChainId chain, int group, Range positions) override {
    NoteChange(chain, group, positions);
  }
  void NoteChange(ChainId chain, int group, Range positions);
  QueueEntry EntryOf(RequestId id);
  bool IsSorted(std::int64_t epoch) const {
    return epoch == sorted_epoch_ && kv_.cache().pool().version() == sorted_version_;
  }
  void SortWindowOnce(std::int64_t epoch);

  RunContext& run_;
  WaitingQueue& waiting_;
  KvManager& kv_;
  std::function<PagedRequest&(RequestId)> request_of_;
  std::size_t window_ = 0;
  BlockCount least_held_;  // for the window to be sorted
  std::int64_t sorted_epoch_ = -1;
  std::int64_t sorted_version_ = -1;  // of the pool
  std::vector<ChainChange> changes_;  // since the last pass, if the queue is grouped
  std::vector<QueueEntry> entries_;
  std::vector<Place> places_;
};

}  // namespace kvsim::internal
