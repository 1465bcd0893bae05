#include "cache/drop_log.h"

#include <algorithm>
#include <span>
#include <utility>

namespace kvsim::internal {
namespace {

// `visit` may remove the extent.
template <typename Visit>
void ForEachCached(const LoggedWindow& window, Visit visit) {
  for (QueueLink* link = window.cached.newer; link != nullptr;)
    visit(*static_cast<Extent*>(std::exchange(link, link->newer)));
}

}  // namespace

DropLog::DropLog(Pool& pool, const KindRules& kind)
    : pool_(pool), kind_(kind), phases_(kind.block_size) {
  pool.SetLog(this);
}

// --- Dropping

LoggedWindow& DropLog::Open(BlockTables& tables, std::int64_t first_round) {
  const Range range = tables.hashed[kind_.first_group()].range();
  LoggedWindow& window = *(tables.logged = windows_.Get());
  window = {.tables = &tables,
            .admission = tables.admission,
            .first_round = first_round,
            .dropped = range.begin,
            .end = range.end,
            .chains = std::move(window.chains)};
  Windows& due = PhaseOf(window.first_round).windows;
  due.insert(std::ranges::upper_bound(due, window.admission, {}, &LoggedWindow::admission),
             &window);
  ++dropping_;
  CountSharing(window, 1);
  return window;
}

void DropLog::CountSharing(const LoggedWindow& window, int sign) {
  sharing_ += sign;
  PhaseOf(window.first_round).sharing += sign;
}

void DropLog::TryLogging(LoggedWindow& window) {
  if (std::ranges::any_of(GroupsOf(window), &HashedBlocks::MayBeShared)) return;
  CountSharing(window, -1);
  window.is_shared = false;
  window.begin = window.lowest = window.dropped;
  window.chains.clear();
  pool_.ForEachChain(window.tables->path, kind_.first_group(), {window.dropped, window.end},
                     [&](ChainId chain, Range /*part*/) { window.chains.push_back(chain); });
  SetLagging(window, true);
}

void DropLog::Stop(LoggedWindow& window) {
  Windows& due = PhaseOf(window.first_round).windows;
  due.erase(std::ranges::lower_bound(due, window.admission, {}, &LoggedWindow::admission));
  --dropping_;
  window.is_shared ? CountSharing(window, -1) : CatchUp(window);
  std::exchange(window.tables, nullptr)->logged = nullptr;
  SetLagging(window, false);
  if (window.is_shared || window.lowest == window.dropped || pool_.shape().unbounded)
    windows_.Put(&window);
}

void DropLog::Share(const Path& path, Range range) {
  if (dropping_ == sharing_) return;
  picked_.clear();
  ForEachLagging(path, [&](LoggedWindow* window) {
    if (!range.Within({window->lowest, window->end}).empty()) picked_.push_back(window);
  });
  for (LoggedWindow* window : picked_) {
    if (window->tables == nullptr || window->is_shared) continue;
    BlockTables& tables = *window->tables;
    const std::int64_t first_round = window->first_round;
    Stop(*window);
    Open(tables, first_round);
  }
}

std::int64_t DropLog::QuietRounds() const {
  if (sharing_ == 0) return kNever;
  std::int64_t rounds = 0;
  while (PhaseOf(round_ + rounds).sharing == 0) ++rounds;
  return rounds;
}

void DropLog::DropSome(std::int64_t admission) {
  const Windows& due = PhaseOf(round_).windows;
  const auto place = [&](std::int64_t of) {
    return std::ranges::lower_bound(due, of, {}, &LoggedWindow::admission);
  };
  Drop({place(served_), place(admission)}, round_);
  served_ = admission;
}

std::span<const std::int64_t> DropLog::DropAhead(std::size_t rounds) {
  totals_.resize(rounds);
  BlockCount total;
  for (std::int64_t round = round_; std::int64_t& so_far : totals_) {
    so_far = total += Drop(PhaseOf(round).windows, round);
    ++round;
  }
  return totals_;
}

// Returns the blocks that were dropped, and taken.
BlockCount DropLog::Drop(std::span<LoggedWindow* const> windows, std::int64_t round) {
  if (windows.empty()) return 0;
  const bool is_ever_evicted = !pool_.shape().unbounded;
  BlockCount blocks;
  std::int32_t entries = 0;
  const auto release_entries = [&] {
    if (entries == 0) return;
    pool_.ReleaseLogged(entries, std::int64_t{entries} * kind_.groups);
    entries = 0;
  };
  picked_.clear();
  for (LoggedWindow* window : windows) {
    if (round < window->first_round) continue;
    blocks += kind_.groups;
    if (++window->dropped == window->end) picked_.push_back(window);
    if (window->is_shared) {
      release_entries();
      DropShared(*window);
    } else {
      ++entries;
      if (is_ever_evicted) log_.push_back(window);
    }
  }
  release_entries();
  pool_.Take(blocks);
  for (LoggedWindow* window : picked_) Stop(*window);
  return blocks;
}

void DropLog::DropShared(LoggedWindow& window) {
  for (HashedBlocks& blocks : GroupsOf(window)) blocks.Release(pool_, {0, window.dropped});
  if (window.dropped < window.end) TryLogging(window);
}

// --- Evicting

BlockCount DropLog::Evict(std::int32_t& entries, BlockCount count) {
  const int groups = kind_.groups;
  while (entries > 0 && count > 0) {
    LoggedWindow& window = *log_.front();
    if (!window.is_lagging) BeginEvicting(window);
    if (window.is_whole && window.evicted_groups == 0 && count >= groups) {
      count -= groups;
    } else {
      for (int& group = window.evicted_groups; group < groups && count > 0; ++group) {
        if (window.is_whole || HasLowest(window, kind_.first_group() + group)) --count;
      }
      if (window.evicted_groups < groups) break;
      window.evicted_groups = 0;
    }
    log_.pop_front();
    --entries;
    if (++window.lowest < window.dropped || window.tables != nullptr) continue;
    CatchUp(window);
    windows_.Put(&window);
  }
  return count;
}

// Only extents that are up to date can be hit, so what this finds holds while they lag.
void DropLog::BeginEvicting(LoggedWindow& window) {
  BlockCount blocks = window.evicted_groups;
  ForEachCached(window, [&](const Extent& extent) { blocks += extent.size(); });
  window.is_whole = window.is_whole && blocks == (window.dropped - window.lowest) * kind_.groups;
  SetLagging(window, true);
}

bool DropLog::HasLowest(const LoggedWindow& window, int group) {
  bool has = false;
  ForEachCached(window, [&](const Extent& extent) {
    has = has || (extent.list->group == group && extent.begin <= window.lowest &&
                  window.lowest < extent.end);
  });
  return has;
}

// --- Catching up

void DropLog::CatchUp(LoggedWindow& window) {
  if (window.tables != nullptr) {
    for (HashedBlocks& blocks : GroupsOf(window))
      blocks.HandOver(pool_, window.dropped, window.cached);
  } else {
    SetLagging(window, false);
  }
  ForEachCached(window, [&](Extent& extent) {
    const bool is_ahead = extent.list->group - kind_.first_group() < window.evicted_groups;
    pool_.RemoveBelow(extent, window.lowest + (is_ahead ? 1 : 0));
  });
  window.begin = window.lowest;
}

void DropLog::SetLagging(LoggedWindow& window, bool is_lagging) {
  if (std::exchange(window.is_lagging, is_lagging) == is_lagging) return;
  for (const ChainId chain : window.chains) {
    const auto entry = lagging_.try_emplace(chain).first;
    auto& windows = entry->second;
    if (is_lagging) {
      windows.push_back(&window);
    } else if (windows.size() == 1) {
      lagging_.erase(entry);
    } else {
      windows.erase(std::ranges::find(windows, &window));
    }
  }
}

// Visits a window once for each of its chains that the path follows far enough.
template <typename Visit>
void DropLog::ForEachLagging(const Path& path, Visit visit) const {
  if (lagging_.empty()) return;
  for (const Path::Leg& leg : path.legs()) {
    const auto entry = lagging_.find(leg.chain);
    if (entry == lagging_.end()) continue;
    for (LoggedWindow* window : entry->second) {
      if (window->begin * kind_.block_size < leg.end) visit(window);
    }
  }
}

bool DropLog::Lags(const Path& path) const {
  bool lags = false;
  ForEachLagging(path, [&](const LoggedWindow* /*window*/) { lags = true; });
  return lags;
}

void DropLog::CatchUp(const Path& path) {
  picked_.clear();
  ForEachLagging(path, [&](LoggedWindow* window) { picked_.push_back(window); });
  for (LoggedWindow* window : picked_) CatchUp(*window);
}

void DropLog::CatchUpAll() {
  picked_.clear();
  for (const auto& [chain, windows] : lagging_)
    picked_.insert(picked_.end(), windows.begin(), windows.end());
  for (LoggedWindow* window : picked_) CatchUp(*window);
}

}  // namespace kvsim::internal
