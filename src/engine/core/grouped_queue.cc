#include "engine/core/grouped_queue.h"

#include <algorithm>
#include <limits>
#include <ranges>

namespace kvsim::internal {
namespace {

constexpr Place kNowhere = {std::numeric_limits<std::int32_t>::max(), 0, 0};

}  // namespace

GroupedQueue::GroupedQueue() : order_{spare_.Get(), spare_.Get()} { order_.back()->rank = 1; }

void GroupedQueue::Join(RequestId id, QueueEnd end) {
  Enter(id, end == QueueEnd::kFront ? *order_.front() : *order_.back(), end);
  stale_.push_back(id);
}

void GroupedQueue::Enter(RequestId id, Group& group, QueueEnd end) {
  Member& member = members_[id];
  member.group = &group;
  member.ticket = tickets_.Next(end);
  group.members.emplace(member.ticket, id);
}

void GroupedQueue::Leave(RequestId id) {
  const Member member = members_.extract(id).mapped();
  member.group->members.erase(member.ticket);
  if (member.path == nullptr) return;
  for (const Path::Leg& leg : member.path->legs()) watchers_.erase({leg.chain, leg.end, id});
}

std::optional<Place> GroupedQueue::FirstFrom(std::size_t rank) const {
  for (; rank < order_.size(); ++rank) {
    if (order_[rank]->members.empty()) continue;
    const auto [ticket, id] = *order_[rank]->members.begin();
    return Place{order_[rank]->rank, id, ticket};
  }
  return std::nullopt;
}

std::optional<Place> GroupedQueue::After(const Place& place) const {
  const auto& members = order_[place.rank]->members;
  const auto next = members.upper_bound(place.ticket);
  if (next == members.end()) return FirstFrom(place.rank + 1);
  return Place{place.rank, next->second, next->first};
}

void GroupedQueue::Arrange(const QueueOrder& order, std::span<const ChainChange> changes,
                           absl::FunctionRef<QueueEntry(RequestId)> look_up) {
  FindStale(changes);
  FindMoves(look_up);
  ApplyMoves();
  SortGroups(order);
}

void GroupedQueue::FindStale(std::span<const ChainChange> changes) {
  for (const auto [chain, above] : changes) {
    for (auto watcher = watchers_.lower_bound({chain, above + 1, 0});
         watcher != watchers_.end() && std::get<0>(*watcher) == chain; ++watcher) {
      stale_.push_back(std::get<2>(*watcher));
    }
  }
  std::ranges::sort(stale_);
  stale_.erase(std::ranges::unique(stale_).begin(), stale_.end());
}

void GroupedQueue::FindMoves(absl::FunctionRef<QueueEntry(RequestId)> look_up) {
  moves_.clear();
  for (const RequestId id : stale_) {
    const auto found = members_.find(id);
    if (found == members_.end()) continue;
    Member& member = found->second;
    const QueueEntry entry = look_up(id);
    const Node node = {entry.hit > 0 ? entry.path->ChainAt(entry.hit - 1) : kNoChain, entry.hit};
    if (member.path == nullptr) {
      for (const Path::Leg& leg : entry.path->legs()) watchers_.emplace(leg.chain, leg.end, id);
    } else if (node == member.group->node) {
      continue;
    }
    member.path = entry.path;
    moves_.push_back({{member.group->rank, id, member.ticket}, node});
  }
  stale_.clear();
  std::ranges::sort(moves_, [](const Move& a, const Move& b) { return a.from < b.from; });
}

// Those who come from ahead of a group join its front, and the others its back, all in order.
void GroupedQueue::ApplyMoves() {
  for (const Move& move : moves_) {
    order_[move.from.rank]->members.erase(move.from.ticket);
  }
  for (Group* group : order_) {
    group->lead = group->members.empty() ? kNowhere : *FirstFrom(group->rank);
  }
  for (const Move& move : moves_) {
    Group*& group = groups_[move.to];
    if (group == nullptr) {
      group = *order_.insert(order_.end() - 1, spare_.Get());
      *group = {.node = move.to, .rank = -1, .lead = kNowhere};
    }
    group->lead = std::min(group->lead, move.from);
    if (move.from.rank > group->rank) Enter(move.from.id, *group, QueueEnd::kBack);
  }
  for (const Move& move : std::views::reverse(moves_)) {
    Group& group = *groups_[move.to];
    if (move.from.rank < group.rank) Enter(move.from.id, group, QueueEnd::kFront);
  }
}

void GroupedQueue::SortGroups(const QueueOrder& order) {
  const auto first = order_.begin() + 1;
  std::sort(first, order_.end() - 1,
            [](const Group* a, const Group* b) { return a->lead < b->lead; });
  entries_.clear();
  for (auto place = first; place != order_.end() - 1; ++place) {
    Group* group = *place;
    if (group->members.empty()) {
      groups_.erase(group->node);
      spare_.Put(group);
      continue;
    }
    const RequestId id = group->members.begin()->second;
    entries_.push_back({id, group->node.second, members_[id].path, std::ssize(group->members)});
  }
  if (entries_.size() > 1) order.arrange(entries_);

  Group* latecomers = order_.back();
  order_.resize(1);
  for (const QueueEntry& entry : entries_) order_.push_back(members_[entry.id].group);
  order_.push_back(latecomers);
  for (std::int32_t rank = 0; Group * group : order_) group->rank = rank++;
}

}  // namespace kvsim::internal
