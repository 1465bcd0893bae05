#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

#include "absl/container/btree_set.h"
#include "absl/container/flat_hash_set.h"
#include "policy/queue/table.h"

namespace kvsim {

// The requests that wait, in the order of a QueueOrder. Each costs 16 bytes.
class WaitingQueue {
 public:
  struct Place {
    std::int32_t rank;
    RequestId id;
    std::int64_t ticket;

    bool operator<(const Place& other) const {
      if (rank != other.rank) return rank < other.rank;
      return ticket != other.ticket ? ticket < other.ticket : id < other.id;
    }
  };
  enum class End : bool { kFront, kBack };

  explicit WaitingQueue(const QueueOrder& order) : order_(order) {}

  const QueueOrder& order() const { return order_; }
  std::size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }

  void Join(const RequestView& request, End end) {
    std::int64_t ticket = request.arrival;
    if (!order_.by_arrival) ticket = end == End::kFront ? --first_ticket_ : ++last_ticket_;
    places_.insert(places_.end(),
                   {order_.rank != nullptr ? order_.rank(request) : 0, request.id, ticket});
    ++size_;
  }

  void Leave(const Place& place) {
    places_.erase(place);
    --size_;
  }
  // Leaves for good, from an unknown place. The entry is removed when it is next reached.
  void Withdraw(RequestId id) {
    withdrawn_.insert(id);
    --size_;
  }

  std::optional<Place> First() { return FirstPresent(places_.begin()); }
  std::optional<Place> After(const Place& place) {
    return FirstPresent(places_.upper_bound(place));
  }

  // REQUIRES: `line` holds all who wait, and the order has no ranks.
  void Reorder(std::span<const Prospect> line) {
    places_.clear();
    withdrawn_.clear();
    for (const Prospect& prospect : line)
      places_.insert(places_.end(), {0, prospect.id, ++last_ticket_});
  }

 private:
  using Places = absl::btree_set<Place>;

  std::optional<Place> FirstPresent(Places::iterator place) {
    while (place != places_.end() && !withdrawn_.empty() && withdrawn_.erase(place->id) > 0) {
      place = places_.erase(place);
    }
    return place == places_.end() ? std::nullopt : std::optional(*place);
  }

  const QueueOrder& order_;
  Places places_;
  absl::flat_hash_set<RequestId> withdrawn_;
  std::size_t size_ = 0;
  std::int64_t first_ticket_ = 0;
  std::int64_t last_ticket_ = 0;
};

}  // namespace kvsim
