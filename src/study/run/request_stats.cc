#include "study/run/request_stats.h"

#include <algorithm>
#include <iterator>
#include <numeric>
#include <ranges>
#include <span>
#include <utility>

#include "study/holders/held_bytes.h"

namespace kvsim::internal {
namespace {

// Of a request's life.
enum class LifePart : std::uint8_t { kWhole, kPrefill, kDecode };

// A run, and where its outcomes are: a vector of them, or PackedOutcomes.
template <typename Outcomes>
struct StatsSource {
  const RunResult& run;
  const Outcomes& outcomes;
  const std::optional<Slo>& slo;
  LifePart part = LifePart::kWhole;  // that is counted

  StatsSource As(LifePart other) const { return {run, outcomes, slo, other}; }
};

std::int64_t PreemptionsIn(const Outcome& outcome, LifePart part) {
  if (part == LifePart::kWhole || outcome.prefill_replica < 0) return outcome.preemptions;
  return part == LifePart::kPrefill ? outcome.prefill_preemptions
                                    : outcome.preemptions - outcome.prefill_preemptions;
}

template <typename Outcomes, typename Ids>
RequestTotals TotalsFrom(Nanos start, const StatsSource<Outcomes>& source, const Ids& ids) {
  const auto& [run, outcomes, slo, part] = source;
  RequestTotals totals;
  for (const RequestId id : ids) {
    const Outcome& outcome = outcomes[id];
    if (outcome.arrival < start) continue;
    ++totals.requests;
    const bool was_handed_on = part == LifePart::kPrefill && outcome.prefill_replica >= 0;
    const Status status = was_handed_on ? Status::kFinished : outcome.status;
    const Reason reason = was_handed_on ? Reason::kNone : outcome.reason;
    ++totals.by_status_and_reason[static_cast<int>(status)][static_cast<int>(reason)];
    if (part != LifePart::kDecode) {
      const Tokens prompt = run.trace->requests[id].prompt;
      totals.prompt += status == Status::kRejected ? 0 : prompt;
      totals.admitted_prompt += outcome.first_scheduled == kNever ? 0 : prompt;
      totals.hit += outcome.hit_tokens;
      totals.host_hit += outcome.host_hit_tokens;
      for (std::size_t i = 0; i < kMissCauses; ++i) totals.misses[i] += outcome.misses[i];
    }
    if (part != LifePart::kPrefill) totals.output += outcome.output_tokens;
    const std::int64_t preemptions = PreemptionsIn(outcome, part);
    totals.preemptions += preemptions;
    totals.preempted += preemptions > 0 ? 1 : 0;
    totals.most_preemptions = std::max(totals.most_preemptions, preemptions);
    totals.within_slo += slo && slo->IsMetBy(outcome) ? 1 : 0;
    totals.last_sent = std::max(totals.last_sent, outcome.arrival);
  }
  return totals;
}

// `room` has a place for each of `ids`.
template <Latency kLatency, typename Outcomes, typename Ids>
std::optional<Distribution> DescribeLatency(const StatsSource<Outcomes>& source, const Ids& ids,
                                            std::span<double> room) {
  const Nanos warmup = source.run.config.warmup;
  auto next = room.begin();
  for (const RequestId id : ids) {
    const Outcome& outcome = source.outcomes[id];
    const std::optional<double> nanos = LatencyOf(outcome, kLatency);
    if (nanos && outcome.arrival >= warmup) *next++ = *nanos;
  }
  return DistributionOf({room.begin(), next});
}

// Without the latencies.
template <typename Outcomes, typename Ids>
RequestStats CountsOf(const StatsSource<Outcomes>& source, const Ids& ids) {
  const Nanos warmup = source.run.config.warmup;
  const RequestTotals all = TotalsFrom(0, source, ids);
  return {.all = all, .measured = warmup == 0 ? all : TotalsFrom(warmup, source, ids)};
}

template <typename Outcomes, typename Ids>
RequestStats StatsOf(const StatsSource<Outcomes>& source, const Ids& ids) {
  RequestStats stats = CountsOf(source, ids);
  std::vector<double> room(ids.size());
  stats.latency = {DescribeLatency<Latency::kQueue>(source, ids, room),
                   DescribeLatency<Latency::kTtft>(source, ids, room),
                   DescribeLatency<Latency::kTpot>(source, ids, room),
                   DescribeLatency<Latency::kStall>(source, ids, room),
                   DescribeLatency<Latency::kEndToEnd>(source, ids, room)};
  return stats;
}

template <typename Outcomes>
std::vector<GroupStats> StatsOfGroups(const StatsSource<Outcomes>& source,
                                      const std::vector<RequestGroup>& groups,
                                      const RequestStats& total) {
  const RunResult& run = source.run;
  if (groups.size() == 1) return {{groups[0].name, total, run.replay.total.usage.referenced_bytes}};
  std::vector<GroupStats> all;
  all.reserve(groups.size());
  for (const auto& [name, ids] : groups) all.push_back({name, StatsOf(source, ids)});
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
template <Nanos Outcome::* kStartOfWait, Nanos Outcome::* kEndOfWait, typename Outcomes>
bool QueueKeepsGrowing(const Trace& trace, const Outcomes& outcomes) {
  const auto counts_in = [&, requests = trace.requests.data()](std::size_t id) {
    const Outcome& outcome = outcomes[id];
    return outcome.*kEndOfWait != kNever && outcome.arrival == requests[id].arrival;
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
    waits[part] += static_cast<double>(outcomes[id].*kEndOfWait - outcomes[id].*kStartOfWait);
    ++counts[part];
  }
  if (std::ranges::count(counts, 0) > 0) return false;
  std::ranges::transform(waits, counts, waits.begin(), std::divides());
  const double least_rise = std::max(0.02, 5 / std::reduce(counts.begin(), counts.end()));
  return std::ranges::is_sorted(waits) && waits[3] > 1.5 * waits[1] &&
         waits[3] - waits[0] > least_rise * static_cast<double>(last);
}

template <typename Outcomes>
RunStats StatsOfRun(const StatsSource<Outcomes>& source) {
  const RunResult& run = source.run;
  const Outcomes& outcomes = source.outcomes;
  const std::vector<Request>& requests = run.trace->requests;
  const auto everyone = std::views::iota(0, static_cast<RequestId>(requests.size()));
  RunStats stats{.total = StatsOf(source, everyone),
                 .has_slo = source.slo.has_value(),
                 .queue_growing = QueueKeepsGrowing<&Outcome::arrival, &Outcome::first_scheduled>(
                     *run.trace, outcomes)};
  stats.by_priority = StatsOfGroups(source, GroupsByPriority(*run.trace), stats.total);
  stats.by_tenant = StatsOfGroups(source, GroupsByTenant(*run.trace), stats.total);

  if (!run.replay.replicas.empty()) {
    std::vector<std::vector<RequestId>> shares(run.replay.replicas.size());
    for (const RequestId id : everyone) {
      const Outcome& outcome = outcomes[id];
      shares[outcome.replica].push_back(id);
      if (outcome.prefill_replica >= 0) shares[outcome.prefill_replica].push_back(id);
    }
    for (int rank = 0; rank < std::ssize(shares); ++rank) {
      const LifePart part = !run.config.prefill                  ? LifePart::kWhole
                            : rank < run.config.prefill->ranks() ? LifePart::kPrefill
                                                                 : LifePart::kDecode;
      stats.by_replica.push_back(StatsOf(source.As(part), shares[rank]));
    }
  }
  if (run.config.prefill) {
    std::vector<RequestId> handed_on;
    std::ranges::copy_if(everyone, std::back_inserter(handed_on),
                         [&](RequestId id) { return outcomes[id].prefill_replica >= 0; });
    stats.by_side = {CountsOf(source.As(LifePart::kPrefill), everyone),
                     CountsOf(source.As(LifePart::kDecode), handed_on)};
    stats.decode_queue_growing =
        QueueKeepsGrowing<&Outcome::first_scheduled, &Outcome::first_token>(*run.trace, outcomes);
    stats.queue_growing = stats.queue_growing || stats.decode_queue_growing;
    for (RequestStats& side : stats.by_side) side.latency = stats.total.latency;
  }
  return stats;
}

}  // namespace

std::int64_t RequestTotals::Count(Status status) const {
  const auto& by_reason = by_status_and_reason[static_cast<int>(status)];
  return std::accumulate(by_reason.begin(), by_reason.end(), std::int64_t{0});
}

RunStats MeasureRequests(const RunResult& run, const std::optional<Slo>& slo) {
  return StatsOfRun<std::vector<Outcome>>({run, run.replay.outcomes, slo});
}

RunStats MeasureRequests(const RunResult& run, const std::optional<Slo>& slo,
                         const PackedOutcomes& packed) {
  return StatsOfRun<PackedOutcomes>({run, packed, slo});
}

}  // namespace kvsim::internal
