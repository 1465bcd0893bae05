#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <utility>
#include <vector>

#include "absl/container/btree_map.h"
#include "absl/container/flat_hash_map.h"
#include "base/count.h"
#include "cache/extent.h"

namespace kvsim::internal {

// The blocks in host memory. They have the GPU's hashes, with no duplicates. Unlike in a Pool, a
// block's place in the order of eviction is set by stamps, and not by when it was let go.
class HostPool {
 public:
  struct Span {
    ChainId chain;
    int group;
    Range range;
  };

  // The lowest stamp is evicted first. Blocks with one stamp lie on one path, and go from its end.
  // At one position the first group goes first if the stamp is even, and else the last.
  using Stamp = std::int64_t;

  struct State {
    Stamp stamp = 0;
    std::int32_t pins = 0;
    bool written = true;

    bool evictable() const { return pins == 0 && written; }
    bool operator==(const State&) const = default;
  };

  HostPool(BlockCount capacity, std::vector<TokenCount> block_sizes)
      : capacity_(capacity), block_sizes_(std::move(block_sizes)) {}

  BlockCount resident() const { return resident_; }
  BlockCount free() const { return capacity_ - resident_; }
  BlockCount evictable() const { return evictable_; }

  // Calls visit(range, state) for the resident parts of `span`, in order.
  template <typename Visit>
  void ForEachRun(const Span& span, Visit visit) const {
    const auto found = lists_.find({span.chain, span.group});
    if (found == lists_.end()) return;
    const Runs& runs = found->second;
    for (std::size_t i = FirstAbove(runs, span.range.begin);
         i < runs.size() && runs[i].range.begin < span.range.end; ++i) {
      visit(runs[i].range.Within(span.range), runs[i].state);
    }
  }

  // Calls change(state) for the resident parts of `span`.
  template <typename Change>
  void Update(const Span& span, Change change) {
    const Key key = {span.chain, span.group};
    const auto found = lists_.find(key);
    if (found == lists_.end()) return;
    Runs& runs = found->second;
    const std::size_t first = CutAt(runs, span.range.begin);
    const std::size_t last = CutAt(runs, span.range.end);
    for (std::size_t i = first; i < last; ++i) {
      State state = runs[i].state;
      change(state);
      if (state == runs[i].state) continue;
      Index(key, runs[i].state, -runs[i].range.size());
      Index(key, state, runs[i].range.size());
      runs[i].state = state;
    }
    Rejoin(runs, first, last);
  }

  // REQUIRES: none of `span` is resident, and it fits in free().
  void Insert(const Span& span, State state);
  // REQUIRES: count <= evictable().
  void Evict(BlockCount count);

  // Cuts spans of one path down to the `count` blocks that end last. Among blocks that end together
  // it keeps those of the last groups, or of the first.
  void KeepHighest(std::span<Span> spans, BlockCount count, bool favours_first_group) const;

 private:
  using Key = std::pair<ChainId, int>;
  struct Run {
    Range range;
    State state;
  };
  using Runs = std::vector<Run>;  // in order of position

  static std::size_t FirstAbove(const Runs& runs, Position at) {
    return std::ranges::partition_point(runs, [&](const Run& run) { return run.range.end <= at; }) -
           runs.begin();
  }
  // Splits the run that straddles `at`. Returns the index of the first run from `at` on.
  static std::size_t CutAt(Runs& runs, Position at);
  // Merges equal neighbours among the runs [first, last) and the two beside them.
  static void Rejoin(Runs& runs, std::size_t first, std::size_t last);

  void Index(Key key, const State& state, BlockCount change);
  BlockCount FindOldest();
  void Remove(const Span& span);

  BlockCount capacity_;
  std::vector<TokenCount> block_sizes_;  // by group
  BlockCount resident_ = 0;
  BlockCount evictable_ = 0;
  absl::flat_hash_map<Key, Runs> lists_;
  absl::btree_map<std::pair<Stamp, Key>, BlockCount> order_;  // counts evictable blocks
  std::vector<Span> victims_;
};

}  // namespace kvsim::internal
