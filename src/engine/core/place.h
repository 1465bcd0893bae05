#pragma once

#include <cstdint>

#include "kvsim/units.h"

namespace kvsim::internal {

// Where a request stands in the waiting queue.
struct Place {
  std::int32_t rank;
  RequestId id;
  std::int64_t ticket;

  bool operator<(const Place& other) const {
    if (rank != other.rank) return rank < other.rank;
    return ticket != other.ticket ? ticket < other.ticket : id < other.id;
  }
};

enum class QueueEnd : bool { kFront, kBack };

// Hands out tickets that come before, or after, all earlier ones.
class Tickets {
 public:
  std::int64_t Next(QueueEnd end) { return end == QueueEnd::kFront ? --first_ : ++last_; }

 private:
  std::int64_t first_ = 0;
  std::int64_t last_ = 0;
};

}  // namespace kvsim::internal
