#include "engine/planner/vllm/queue_sorter.h"

#include <algorithm>
#include <ranges>
#include <utility>

namespace kvsim::internal {

QueueSorter::QueueSorter(const RankContext& rank, WaitingQueue& waiting, KvManager& kv,
                         std::function<PagedRequest&(RequestId)> request_of)
    : run_(rank.run), waiting_(waiting), kv_(kv), request_of_(std::move(request_of)) {
  if (waiting.grouped() != nullptr) kv.cache().pool().AddObserver(this);
  const SchedulerConfig& scheduler = rank.config.scheduler;
  if (scheduler.queue_order != "fcfs" || !rank.config.cache.prefix_caching) return;
  window_ = scheduler.cache_aware_window;
  // vLLM compares its gauge of usage, rounded as it is.
  const Blocks capacity = kv.cache().pool().shape().capacity;
  least_held_ =
      *std::ranges::partition_point(std::views::iota(Blocks{0}, capacity + 1), [&](Blocks held) {
        return 1.0 - static_cast<double>(capacity - held) / static_cast<double>(capacity) <
               scheduler.cache_aware_threshold;
      });
}

void QueueSorter::NoteChange(ChainId chain, int group, Range positions) {
  const TokenCount above = positions.begin * kv_.cache().pool().shape().block_sizes[group];
  if (changes_.empty() || changes_.back().chain != chain || changes_.back().above > above)
    changes_.push_back({chain, above});
}

QueueEntry QueueSorter::EntryOf(RequestId id) {
  run_.Pulse();
  const PagedRequest& request = request_of_(id);
  return {id, kv_.Lookup(request).tokens(), &request.tables.path};
}

// The requests that have never run trade places, longest hit first.
void QueueSorter::SortWindowOnce(std::int64_t epoch) {
  const Pool& pool = kv_.cache().pool();
  if (pool.held() < least_held_ || IsSorted(epoch)) return;
  places_.clear();
  entries_.clear();
  std::size_t seen = 0;
  for (auto place = waiting_.First(); place && seen++ < window_; place = waiting_.After(*place)) {
    if (request_of_(place->id).admission > 0) continue;
    places_.push_back(*place);
    entries_.push_back(EntryOf(place->id));
  }
  std::ranges::stable_sort(entries_, std::greater(), &QueueEntry::hit);
  waiting_.Reassign(places_, entries_);
  sorted_epoch_ = epoch;
  sorted_version_ = pool.version();
}

BlockCount QueueSorter::UnnoticedTakes(std::int64_t epoch) const {
  if (window_ < 2 || waiting_.size() < 2) return kNever;
  const Pool& pool = kv_.cache().pool();
  if (IsSorted(epoch)) return pool.free();
  return least_held_ - 1 - pool.held();
}

void QueueSorter::Arrange() {
  const QueueOrder& order = waiting_.order();
  if (GroupedQueue* groups = waiting_.grouped()) {
    groups->Arrange(order, changes_, [&](RequestId id) { return EntryOf(id); });
    changes_.clear();
  }
  if (waiting_.size() < 2 || waiting_.size() > order.longest_arranged) return;
  entries_.clear();
  for (auto place = waiting_.First(); place; place = waiting_.After(*place))
    entries_.push_back(EntryOf(place->id));
  order.arrange(entries_);
  waiting_.Reorder(entries_);
}

}  // namespace kvsim::internal
