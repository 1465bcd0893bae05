#include "cache/host_pool.h"

#include <algorithm>

namespace kvsim::internal {

std::size_t HostPool::CutAt(Runs& runs, Position at) {
  const std::size_t index = FirstAbove(runs, at);
  if (index == runs.size() || runs[index].range.begin >= at) return index;
  const Run lower = {{std::exchange(runs[index].range.begin, at), at}, runs[index].state};
  runs.insert(runs.begin() + static_cast<std::ptrdiff_t>(index), lower);
  return index + 1;
}

void HostPool::Rejoin(Runs& runs, std::size_t first, std::size_t last) {
  auto kept = runs.begin() + static_cast<std::ptrdiff_t>(first > 0 ? first - 1 : 0);
  const auto end = runs.begin() + static_cast<std::ptrdiff_t>(std::min(last + 1, runs.size()));
  for (auto run = kept + 1; run != end; ++run) {
    if (kept->range.end == run->range.begin && kept->state == run->state) {
      kept->range.end = run->range.end;
    } else {
      *++kept = *run;
    }
  }
  runs.erase(kept + 1, end);
}

void HostPool::Index(Key key, const State& state, BlockCount change) {
  if (!state.evictable()) return;
  evictable_ += change;
  const auto entry = order_.try_emplace({state.stamp, key}).first;
  entry->second += change;
  if (entry->second == 0) order_.erase(entry);
}

void HostPool::Insert(const Span& span, State state) {
  const Key key = {span.chain, span.group};
  Runs& runs = lists_[key];
  const std::size_t index = FirstAbove(runs, span.range.begin);
  runs.insert(runs.begin() + static_cast<std::ptrdiff_t>(index), {span.range, state});
  Rejoin(runs, index, index + 1);
  resident_ += span.range.size();
  Index(key, state, span.range.size());
}

void HostPool::Evict(BlockCount count) {
  while (count > 0) {
    const BlockCount found = FindOldest();
    if (found > count) KeepHighest(victims_, count, order_.begin()->first.first % 2 == 0);
    for (const Span& span : victims_) Remove(span);
    count -= found;
  }
}

// Makes the evictable blocks of the lowest stamp the victims. Returns how many they are.
BlockCount HostPool::FindOldest() {
  victims_.clear();
  const State oldest = {.stamp = order_.begin()->first.first};
  BlockCount found = 0;
  for (const auto& [entry, blocks] : order_) {
    const auto& [stamp, key] = entry;
    if (stamp != oldest.stamp) break;
    found += blocks;
    for (const Run& run : lists_.find(key)->second) {
      if (run.state == oldest) victims_.push_back({key.first, key.second, run.range});
    }
  }
  return found;
}

void HostPool::KeepHighest(std::span<Span> spans, BlockCount count,
                           bool favours_first_group) const {
  if (spans.size() == 1) {
    spans[0].range.begin = spans[0].range.end - count;
    return;
  }
  // Gives each block of a path its own number: by the token at which it ends, and then by group.
  const std::int64_t groups = std::ssize(block_sizes_);
  const auto numbered_above = [&](const Span& span, std::int64_t number) {
    const std::int64_t turn = favours_first_group ? groups - 1 - span.group : span.group;
    const Position from = (number - turn) / (groups * block_sizes_[span.group]);
    return Range{std::clamp(from, span.range.begin, span.range.end), span.range.end};
  };
  std::int64_t too_low = 0;
  std::int64_t enough = 0;
  for (const Span& span : spans)
    enough = std::max(enough, (span.range.end * block_sizes_[span.group] + 1) * groups);
  while (enough - too_low > 1) {
    const std::int64_t middle = (too_low + enough) / 2;
    BlockCount above = 0;
    for (const Span& span : spans) above += numbered_above(span, middle).size();
    (above > count ? too_low : enough) = middle;
    if (above == count) break;
  }
  for (Span& span : spans) span.range = numbered_above(span, enough);
}

// REQUIRES: `span` is empty, or is the upper part of one run.
void HostPool::Remove(const Span& span) {
  if (span.range.empty()) return;
  const auto list = lists_.find({span.chain, span.group});
  Runs& runs = list->second;
  const auto run = runs.begin() + static_cast<std::ptrdiff_t>(FirstAbove(runs, span.range.begin));
  resident_ -= span.range.size();
  Index(list->first, run->state, -span.range.size());
  run->range.end = span.range.begin;
  if (run->range.empty()) runs.erase(run);
  if (runs.empty()) lists_.erase(list);
}

}  // namespace kvsim::internal
