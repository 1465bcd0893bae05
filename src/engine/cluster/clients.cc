#include "engine/cluster/clients.h"

#include <algorithm>

#include "trace/arrivals.h"

namespace kvsim::internal {

Clients::Clients(const Trace& trace, const ClientConfig& config)
    : trace_(trace), config_(config), order_(ArrivalOrder(trace)), followers_(trace.dependencies) {
  if (!followers_.empty()) {
    std::ranges::sort(followers_,
                      [](const Dependency& a, const Dependency& b) { return a.after < b.after; });
    blocked_.resize(trace.requests.size());
    for (const Dependency& link : followers_) ++blocked_[link.request].prerequisites;
    std::erase_if(order_, [&](RequestId id) { return blocked_[id].prerequisites > 0; });
  }
  FindNext();
}

RequestId Clients::Send() {
  now_ = next_time_;
  ++open_;
  const RequestId id = next_is_released_ ? released_.top().second : order_[sent_of_order_++];
  if (next_is_released_) released_.pop();
  FindNext();
  return id;
}

void Clients::OnEnd(RequestId request, Nanos time) {
  --open_;
  if (!has_feedback()) return;
  now_ = std::max(now_, time);
  auto link = std::ranges::partition_point(
      followers_, [&](const Dependency& other) { return other.after < request; });
  for (; link != followers_.end() && link->after == request; ++link) {
    Blocked& follower = blocked_[link->request];
    follower.due =
        std::max({follower.due, TimeOf(link->request), std::min(time + link->delay, kMaxTime)});
    if (--follower.prerequisites == 0) released_.emplace(follower.due, link->request);
  }
  FindNext();
}

void Clients::FindNext() {
  next_time_ = kNever;
  if (open_ >= config_.max_concurrency.value_or(kNever)) return;
  if (sent_of_order_ < order_.size()) next_time_ = std::max(TimeOf(order_[sent_of_order_]), now_);
  next_is_released_ = false;
  if (released_.empty()) return;
  const Nanos due = std::max(released_.top().first, now_);
  // At a tie, a free client carries on a session before it begins one. In an open loop rows go in
  // their order.
  const bool wins_tie = config_.max_concurrency || sent_of_order_ == order_.size() ||
                        released_.top().second < order_[sent_of_order_];
  next_is_released_ = due < next_time_ || (due == next_time_ && wins_tie);
  next_time_ = std::min(next_time_, due);
}

}  // namespace kvsim::internal
