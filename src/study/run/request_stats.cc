#include "study/run/request_stats.h"

#include <algorithm>
#include <numeric>
#include <ranges>
#include <utility>

#include "study/holders/held_bytes.h"

namespace kvsim::internal {
namespace {

template <typename Ids>
RequestTotals TotalsFrom(Nanos start, const RunResult& run, const std::optional<Slo>& slo,
                         const Ids& ids) {
  RequestTotals totals;
  for (const RequestId id : ids) {
    const Outcome& outcome = run.replay.outcomes[id];
    if (outcome.arrival < start) continue;
    const Tokens prompt = run.trace->requests[id].prompt;
    ++totals.requests;
    ++totals
          .by_status_and_reason[static_cast<int>(outcome.status)][static_cast<int>(outcome.reason)];
    totals.prompt += outcome.status == Status::kRejected ? 0 : prompt;
    totals.admitted_prompt += outcome.first_scheduled == kNever ? 0 : prompt;
    totals.output += outcome.output_tokens;
    totals.hit += outcome.hit_tokens;
    totals.host_hit += outcome.host_hit_tokens;
    for (std::size_t i = 0; i < kMissCauses; ++i) totals.misses[i] += outcome.misses[i];
    totals.preemptions += outcome.preemptions;
    totals.preempted += outcome.preemptions > 0 ? 1 : 0;
    totals.most_preemptions = std::max<std::int64_t>(totals.most_preemptions, outcome.preemptions);
    totals.within_slo += slo && slo->IsMetBy(outcome) ? 1 : 0;
  }
  return totals;
}

// `room` has a place for each of `ids`.
template <Latency kLatency, typename Ids>
std::optional<Distribution> DescribeLatency(const RunResult& run, const Ids& ids,
                                            std::span<double> room) {
  const Outcome* const outcomes = run.replay.outcomes.data();
  const Nanos warmup = run.config.warmup;
  auto next = room.begin();
  for (const RequestId id : ids) {
    const std::optional<double> nanos = LatencyOf(outcomes[id], kLatency);
    if (nanos && outcomes[id].arrival >= warmup) *next++ = *nanos;
  }
  return DistributionOf({room.begin(), next});
}

template <typename Ids>
RequestStats StatsOf(const RunResult& run, const std::optional<Slo>& slo, const Ids& ids) {
  const RequestTotals all = TotalsFrom(0, run, slo, ids);
  std::vector<double> room(ids.size());
  return {.all = all,
          .measured = run.config.warmup == 0 ? all : TotalsFrom(run.config.warmup, run, slo, ids),
          .latency = {DescribeLatency<Latency::kQueue>(run, ids, room),
                      DescribeLatency<Latency::kTtft>(run, ids, room),
                      DescribeLatency<Latency::kTpot>(run, ids, room),
                      DescribeLatency<Latency::kStall>(run, ids, room),
                      DescribeLatency<Latency::kEndToEnd>(run, ids, room)}};
}

std::vector<GroupStats> StatsOfGroups(const RunResult& run, const std::optional<Slo>& slo,
                                      const std::vector<RequestGroup>& groups,
                                      const RequestStats& total) {
  if (groups.size() == 1) return {{groups[0].name, total, run.replay.total.usage.referenced_bytes}};
  std::vector<GroupStats> all;
  all.reserve(groups.size());
  for (const auto& [name, ids] : groups) all.push_back({name, StatsOf(run, slo, ids)});
  if (run.replay.holdings && !groups.empty()) {
    const std::vector<HeldLevel> held = HeldBytes(run, *run.replay.holdings, groups);
    for (std::size_t i = 0; i < all.size(); ++i) all[i].held_bytes = {held[i].mean, held[i].peak};
  }
  return all;
}

// The mean wait rises through every quarter of the arrivals' span, has not levelled off, and has
// risen by at least 2% of that span and by the time in which five requests arrive. A request that
// was held back for an earlier one is left out: it comes when the queue lets it, as the queue
// drains.
bool QueueKeepsGrowing(const RunResult& run) {
  const std::vector<Outcome>& outcomes = run.replay.outcomes;
  const auto counts_in = [&, requests = run.trace->requests.data()](std::size_t id) {
    return outcomes[id].first_scheduled != kNever && outcomes[id].arrival == requests[id].arrival;
  };
  Nanos last = 0;
  for (std::size_t id = outcomes.size(); id-- > 0;) {
    if (outcomes[id].arrival > last && counts_in(id)) last = outcomes[id].arrival;
  }
  const Nanos quarter = last / 4 + 1;
  std::array<double, 4> waits{};
  std::array<double, 4> counts{};
  for (std::size_t id = 0; id < outcomes.size(); ++id) {
    if (!counts_in(id)) continue;
    const Nanos at = outcomes[id].arrival;
    const int part = at < 2 * quarter ? (at < quarter ? 0 : 1) : (at < 3 * quarter ? 2 : 3);
    waits[part] += static_cast<double>(outcomes[id].first_scheduled - at);
    ++counts[part];
  }
  if (std::ranges::count(counts, 0) > 0) return false;
  std::ranges::transform(waits, counts, waits.begin(), std::divides());
  const double least_rise = std::max(0.02, 5 / std::reduce(counts.begin(), counts.end()));
  return std::ranges::is_sorted(waits) && waits[3] > 1.5 * waits[1] &&
         waits[3] - waits[0] > least_rise * static_cast<double>(last);
}

}  // namespace

std::int64_t RequestTotals::Count(Status status) const {
  const auto& by_reason = by_status_and_reason[static_cast<int>(status)];
  return std::accumulate(by_reason.begin(), by_reason.end(), std::int64_t{0});
}

RunStats MeasureRequests(const RunResult& run, const std::optional<Slo>& slo) {
  const std::vector<Request>& requests = run.trace->requests;
  const auto everyone = std::views::iota(0, static_cast<RequestId>(requests.size()));
  RunStats stats{.total = StatsOf(run, slo, everyone),
                 .has_slo = slo.has_value(),
                 .queue_growing = QueueKeepsGrowing(run)};

  if (!run.replay.replicas.empty()) {
    std::vector<std::vector<RequestId>> shares(run.replay.replicas.size());
    for (const RequestId id : everyone) {
      const Outcome& outcome = run.replay.outcomes[id];
      shares[outcome.replica].push_back(id);
      if (outcome.prefill_replica >= 0) shares[outcome.prefill_replica].push_back(id);
    }
    for (const auto& ids : shares) stats.by_replica.push_back(StatsOf(run, slo, ids));
  }

  stats.by_priority = StatsOfGroups(run, slo, GroupsByPriority(*run.trace), stats.total);
  stats.by_tenant = StatsOfGroups(run, slo, GroupsByTenant(*run.trace), stats.total);
  return stats;
}

}  // namespace kvsim::internal
