#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <queue>
#include <utility>
#include <vector>

#include "kvsim/engine_config.h"
#include "kvsim/trace.h"

namespace kvsim::internal {

// Decides when each request is sent: at its time, once those that it follows have ended, and once a
// client is free.
class Clients {
 public:
  Clients(const Trace& trace, const ClientConfig& config);

  // Whether the end of one request can bring another forward.
  bool has_feedback() const { return config_.max_concurrency || !followers_.empty(); }
  // When the next request is sent, unless an end comes first; kNever if none can be.
  Nanos next_time() const { return next_time_; }
  // REQUIRES: next_time() != kNever.
  RequestId Send();
  void OnEnd(RequestId request, Nanos time);

 private:
  using Due = std::pair<Nanos, RequestId>;

  struct Blocked {
    std::int32_t prerequisites = 0;  // that have not ended
    Nanos due = 0;
  };

  Nanos TimeOf(RequestId request) const {
    return config_.ignore_arrival_times ? 0 : trace_.requests[request].arrival;
  }
  void FindNext();

  const Trace& trace_;
  const ClientConfig& config_;
  std::vector<RequestId> order_;  // of the requests that follow no other
  std::size_t sent_of_order_ = 0;
  std::vector<Dependency> followers_;  // sorted by `after`
  std::vector<Blocked> blocked_;       // by request; empty without dependencies
  std::priority_queue<Due, std::vector<Due>, std::greater<>> released_;
  std::int64_t open_ = 0;
  Nanos now_ = 0;
  Nanos next_time_ = kNever;
  bool next_is_released_ = false;
};

}  // namespace kvsim::internal
