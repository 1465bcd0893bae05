#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <tuple>
#include <utility>
#include <vector>

#include "absl/container/btree_map.h"
#include "absl/container/btree_set.h"
#include "absl/container/flat_hash_map.h"
#include "absl/functional/function_ref.h"
#include "base/count.h"
#include "base/object_pool.h"
#include "engine/core/place.h"
#include "policy/queue/table.h"

namespace kvsim::internal {

// Blocks of a chain that end after `above` tokens have been stored or evicted.
struct ChainChange {
  ChainId chain = kNoChain;
  TokenCount above;
};

// A waiting line in which requests whose hits end at the same point stand together. It gives the
// order that a stable sort of the whole line at each pass would, at the cost of its groups and of
// the hits that have changed. A Place's rank is its group's position, valid until Arrange.
class GroupedQueue {
 public:
  GroupedQueue();

  void Join(RequestId id, QueueEnd end);
  void Leave(RequestId id);
  std::optional<Place> First() const { return FirstFrom(0); }
  std::optional<Place> After(const Place& place) const;

  // `changes` are all since the last call.
  void Arrange(const QueueOrder& order, std::span<const ChainChange> changes,
               absl::FunctionRef<QueueEntry(RequestId)> look_up);

 private:
  using Node = std::pair<ChainId, Tokens>;  // where a hit ends

  struct Group {
    Node node;
    std::int32_t rank = 0;
    absl::btree_map<std::int64_t, RequestId> members;  // by ticket
    // During Arrange: where its first member stood before.
    Place lead{};
  };
  struct Member {
    Group* group = nullptr;
    std::int64_t ticket = 0;
    const Path* path = nullptr;  // null until its first look-up
  };
  struct Move {
    Place from;
    Node to;
  };

  std::optional<Place> FirstFrom(std::size_t rank) const;
  void Enter(RequestId id, Group& group, QueueEnd end);
  void FindStale(std::span<const ChainChange> changes);
  void FindMoves(absl::FunctionRef<QueueEntry(RequestId)> look_up);
  void ApplyMoves();
  void SortGroups(const QueueOrder& order);

  ObjectPool<Group> spare_;
  // The first and the last hold those who have joined since the last Arrange.
  std::vector<Group*> order_;
  absl::flat_hash_map<Node, Group*> groups_;
  absl::flat_hash_map<RequestId, Member> members_;
  // The requests on each chain, by where they leave it.
  absl::btree_set<std::tuple<ChainId, Tokens, RequestId>> watchers_;
  std::vector<RequestId> stale_;
  std::vector<Move> moves_;
  std::vector<QueueEntry> entries_;
  Tickets tickets_;
};

}  // namespace kvsim::internal
