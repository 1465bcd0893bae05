#include "engine/cluster/replica_set.h"

#include <algorithm>

namespace kvsim::internal {
namespace {

// A rank's requests, where each that waits counts for more as the pool fills past half.
// [DPLBAsyncMPClient.get_core_engine_for_request]
double BalancingScore(const EngineView& rank) {
  constexpr double kCalmUsage = 0.5;
  constexpr double kPenalty = 6;
  const double usage =
      1 - static_cast<double>(rank.available()) / static_cast<double>(rank.capacity());
  const auto waiting = static_cast<double>(rank.waiting());
  return static_cast<double>(rank.running()) + waiting +
         waiting * kPenalty * std::max(0.0, usage - kCalmUsage);
}

}  // namespace

ReplicaSet::ReplicaSet(const EngineConfig& config, const ReplayOptions& options, int first_rank)
    : config_(config),
      admission_(options.policies.Admission(config.scheduler.admission)),
      first_rank_(first_rank),
      router_(MakeRouter(config)),
      loads_(config.replicas),
      first_tried_(config.replicas) {}

std::span<Rank> ReplicaSet::RanksOf(int replica) const {
  const std::size_t each = config_.data_parallel.ranks;
  return ranks_.subspan(replica * each, each);
}

int ReplicaSet::Route(const Trace& trace, RequestId id, SimTime now) {
  int replica = 0;
  if (config_.replicas > 1) {
    const Request& request = trace.requests[id];
    path_.Assign(trace, id, /*reuse_outputs=*/false);
    replica = router_->Route({id, now, request.prompt, request.session, path_}, *this);
  }
  ++loads_[replica];
  return first_rank_ + replica * config_.data_parallel.ranks;
}

int ReplicaSet::Balance(int first_rank) {
  const int count = config_.data_parallel.ranks;
  if (count == 1) return first_rank;
  const int replica = ReplicaOf(first_rank);
  const std::span<Rank> ranks = RanksOf(replica);
  int& first = first_tried_[replica];
  int best = first;
  for (int offset = 1; offset < count; ++offset) {
    const int rank = (first + offset) % count;
    if (BalancingScore(ranks[rank].planner()) < BalancingScore(ranks[best].planner())) best = rank;
  }
  first = (first + 1) % count;
  return first_rank + best;
}

void ReplicaSet::OnLeave(int rank, RequestId id) {
  const int replica = ReplicaOf(rank);
  --loads_[replica];
  if (config_.replicas > 1) router_->OnEnd(id, replica);
}

// The ranks' events together tell of no less than any one of them has.
bool ReplicaSet::Subscribe(int replica, CacheObserver& observer) {
  return std::ranges::all_of(RanksOf(replica),
                             [&](Rank& rank) { return rank.planner().Subscribe(observer); });
}

FleetView::Overlap ReplicaSet::CachedPrefix(int replica, const Path& path, Tokens prompt) {
  reads_caches_ = true;
  Overlap best;
  for (Rank& rank : RanksOf(replica)) {
    const Overlap overlap = rank.planner().CachedPrefix(path, prompt);
    if (overlap.gpu + overlap.host > best.gpu + best.host) best = overlap;
  }
  return best;
}

}  // namespace kvsim::internal
