#include "study/run/summary.h"

#include <algorithm>
#include <cmath>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "study/holders/groups.h"
#include "study/holders/largest_holders.h"
#include "study/run/slot_pool_summary.h"
#include "trace/reuse.h"

namespace kvsim::internal {
namespace {

std::optional<double> Ratio(double part, double whole) {
  return whole > 0 ? std::optional(part / whole) : std::nullopt;
}

double Milliseconds(double nanos) { return nanos / kMillisecond; }

LatencySummary InMilliseconds(const std::optional<Distribution>& nanos) {
  if (!nanos) return {};
  return {.mean = Milliseconds(nanos->mean),
          .p50 = Milliseconds(nanos->percentiles[0]),
          .p90 = Milliseconds(nanos->percentiles[1]),
          .p99 = Milliseconds(nanos->percentiles[2]),
          .max = Milliseconds(nanos->max)};
}

std::optional<Misses<double>> MissRates(const RequestTotals& totals) {
  if (totals.admitted_prompt == 0) return std::nullopt;
  Misses<double> rates{};
  std::ranges::transform(totals.misses, rates.begin(), [&](Tokens tokens) {
    return static_cast<double>(tokens) / static_cast<double>(totals.admitted_prompt);
  });
  return rates;
}

void AddRequestMetrics(const RunResult& run, const RequestStats& stats, bool has_slo,
                       RequestMetrics& metrics) {
  const RequestTotals& all = stats.all;
  const RequestTotals& measured = stats.measured;
  metrics.requests = {
      .total = all.requests,
      .finished = all.Count(Status::kFinished),
      .truncated = all.Count(Status::kTruncated),
      .rejected = all.Count(Status::kRejected),
      .timed_out = all.Count(Status::kTimedOut),
      .truncated_by = {.max_model_len = all.Count(Status::kTruncated, Reason::kMaxModelLen),
                       .pool = all.Count(Status::kTruncated, Reason::kPool),
                       .max_tokens = all.Count(Status::kTruncated, Reason::kMaxTokens)},
      .rejected_by = {.max_model_len = all.Count(Status::kRejected, Reason::kMaxModelLen),
                      .pool = all.Count(Status::kRejected, Reason::kPool),
                      .policy = all.Count(Status::kRejected, Reason::kPolicy)}};
  metrics.tokens = {.prompt = all.prompt, .output = all.output, .hit = all.hit};

  if (run.trace->knows_sharing || !run.config.SideOf(0).cache.prefix_caching) {
    metrics.prefix.hit_rate = Ratio(measured.hit + measured.host_hit, measured.admitted_prompt);
  }

  if (run.config.misses) {
    metrics.prefix.misses = all.misses;
    metrics.prefix.miss_rates = MissRates(measured);
  }

  metrics.preemptions = {
      .total = all.preemptions, .requests = all.preempted, .max_per_request = all.most_preemptions};

  const auto times = [&](Latency latency) {
    return InMilliseconds(stats.latency[static_cast<int>(latency)]);
  };
  metrics.latency = {.queue_ms = times(Latency::kQueue),
                     .ttft_ms = times(Latency::kTtft),
                     .tpot_ms = times(Latency::kTpot),
                     .stall_ms = times(Latency::kStall),
                     .e2e_ms = times(Latency::kEndToEnd)};

  const double seconds = static_cast<double>(run.replay.total.end - run.config.warmup) / kSecond;
  metrics.throughput.requests_per_s =
      Ratio(measured.Count(Status::kFinished) + measured.Count(Status::kTruncated), seconds);
  metrics.throughput.output_tokens_per_s = Ratio(measured.output, seconds);
  if (has_slo) {
    metrics.throughput.goodput_per_s = Ratio(measured.within_slo, seconds);
    metrics.slo.attainment = Ratio(measured.within_slo, measured.requests);
  }
}

// The pools of some ranks, summed.
struct Capacity {
  Capacity(const EngineConfig& config, int first_rank, int ranks) {
    for (int rank = first_rank; rank < first_rank + ranks; ++rank) {
      const EngineConfig& side = config.SideOf(rank);
      if (!side.cache.blocks) usable.reset();
      if (usable) *usable += (*side.cache.blocks - 1) * side.cache.paging.block_bytes;
      on_host += side.host.bytes;
      slot_pools.AddRank(side);
    }
  }

  std::optional<Bytes> usable = 0;  // absent if one is unbounded
  Bytes on_host = 0;
  SlotPoolTotals slot_pools;
};

void AddLedger(const Activity& activity, const Capacity& capacity, EngineMetrics& metrics) {
  const MeanLedger& mean = activity.usage.mean;
  LedgerSummary& ledger =
      metrics.ledger = {.mean = mean,
                        .waste_fraction = Ratio(
                            mean[kRounding] + mean[kOutOfWindow] + mean[kReserved] + mean[kPadding],
                            mean[kAllocated] + mean[kShared]),
                        .peak = activity.usage.peak,
                        .at_peak = activity.at_peak,
                        .peak_time_ns = activity.peak_time,
                        .at_end = activity.at_end};
  ledger.physical_waste_fraction = Ratio(mean[kRounding] + mean[kPhysicalOutOfWindow] +
                                             mean[kPhysicalReserved] + mean[kPhysicalPadding],
                                         mean[kAllocated]);
  metrics.first_preemption = activity.first_preemption;
  if (!capacity.usable) {
    ledger.mean[kFree] = NAN;
    ledger.peak[kFree] = ledger.at_peak[kFree] = ledger.at_end[kFree] = kNever;
    return;
  }
  const Bytes usable = *capacity.usable;
  ledger.usable_bytes = usable;
  if (mean[kAllocated] + mean[kCached] == 0) ledger.mean[kFree] = static_cast<double>(usable);
  metrics.kv_cache_usage = {.mean = Ratio(mean[kAllocated], usable),
                            .peak = Ratio(ledger.peak[kAllocated], usable)};
}

// The metrics of one rank, or of several together.
void AddEngineMetrics(const RunResult& run, const Activity& activity, const RequestStats& stats,
                      bool has_slo, const Capacity& capacity, EngineMetrics& metrics) {
  AddRequestMetrics(run, stats, has_slo, metrics);
  AddLedger(activity, capacity, metrics);
  capacity.slot_pools.Describe(activity, metrics);
  metrics.steps = activity.steps;
  metrics.simulated_ns = activity.end;
  metrics.computed_tokens = activity.computed_tokens;
  metrics.recomputed_tokens = activity.recomputed_tokens;
  metrics.resolution_tokens = run.trace->block_size;
  metrics.concurrency = activity.usage.running;
  metrics.queue = activity.usage.waiting;
  metrics.block_table_entries = activity.usage.table_entries;
  metrics.offload = {.hit_tokens = stats.all.host_hit,
                     .stored_bytes = activity.host.stored_bytes,
                     .loaded_bytes = activity.host.loaded_bytes,
                     .evicted_bytes = activity.host.evicted_bytes,
                     .capacity_bytes = capacity.on_host,
                     .resident_bytes = activity.usage.host_bytes,
                     .load_ms = Milliseconds(activity.host.load_time),
                     .prefill_saved_ms = Milliseconds(activity.host.prefill_time_saved)};
}

// The largest replica's figure over the mean of its side's; of two sides, the worse.
template <typename Replica, typename Figure>
double Imbalance(const EngineConfig& config, const std::vector<Replica>& replicas,
                 const Figure& figure) {
  const auto of_side = [&](std::span<const Replica> side) {
    double sum = 0;
    double most = 0;
    for (const Replica& replica : side) {
      sum += figure(replica);
      most = std::max<double>(most, figure(replica));
    }
    return sum > 0 ? most * static_cast<double>(side.size()) / sum : 1.0;
  };
  const std::size_t prefill = config.all_ranks() - config.ranks();
  return std::max(of_side(std::span(replicas).first(prefill)),
                  of_side(std::span(replicas).subspan(prefill)));
}

FleetSummary FleetOf(const RunResult& run, const RunStats& stats) {
  const std::vector<Activity>& replicas = run.replay.replicas;
  return {.replicas = run.config.replicas,
          .duplicated_bytes = run.replay.duplicated_bytes,
          .imbalance = {.requests = Imbalance(run.config, stats.by_replica,
                                              [](auto& r) { return r.all.requests; }),
                        .computed_tokens = Imbalance(run.config, replicas,
                                                     [](auto& r) { return r.computed_tokens; }),
                        .allocated = Imbalance(run.config, replicas,
                                               [](auto& r) { return r.usage.mean[kAllocated]; })}};
}

GroupMetrics MetricsOfGroup(const RunResult& run, const GroupStats& stats, bool has_slo) {
  GroupMetrics metrics;
  AddRequestMetrics(run, stats.requests, has_slo, metrics);
  metrics.held_bytes = stats.held_bytes;
  if (stats.held_bytes) {
    metrics.held_fraction =
        Ratio(stats.held_bytes->mean, run.replay.total.usage.referenced_bytes.mean);
  }
  return metrics;
}

void AddGroups(const RunResult& run, const RunStats& stats, RunSummary& summary) {
  for (const GroupStats& priority : stats.by_priority) {
    if (!summary.by_priority) summary.by_priority.emplace();
    (*summary.by_priority)[std::stoi(priority.name)] = MetricsOfGroup(run, priority, stats.has_slo);
  }
  for (const GroupStats& tenant : stats.by_tenant) {
    if (!summary.by_tenant) summary.by_tenant.emplace();
    const GroupMetrics& is = (*summary.by_tenant)[tenant.name] =
        MetricsOfGroup(run, tenant, stats.has_slo);
    if (!is.held_bytes || tenant.name == kOtherHolders) continue;
    auto& [held, pool] = summary.fairness;
    held = std::max(held, is.held_fraction);
    pool = std::max(pool, Ratio(is.held_bytes->peak, summary.ledger.usable_bytes.value_or(0)));
  }
}

}  // namespace

void AddMetrics(const RunResult& run, const RunStats& stats, RunSummary& summary) {
  AddEngineMetrics(run, run.replay.total, stats.total, stats.has_slo,
                   {run.config, 0, run.config.all_ranks()}, summary);
  summary.itl_ms = InMilliseconds(DistributionOf(run.replay.token_gaps));
  summary.logged_hit_rate = LoggedHitRate(*run.trace);
  summary.queue_growing = stats.queue_growing;
  AddGroups(run, stats, summary);
  if (run.replay.holdings) summary.holders = SummarizeHolders(run, *run.replay.holdings);
  summary.fleet = FleetOf(run, stats);
  for (std::size_t i = 0; i < run.replay.replicas.size(); ++i) {
    EngineMetrics& replica = summary.replicas.emplace_back();
    const int rank = static_cast<int>(i);
    replica.pool = &run.config.SideOf(rank) == &run.config ? summary.pool : summary.prefill->pool;
    AddEngineMetrics(run, run.replay.replicas[i], stats.by_replica[i], stats.has_slo,
                     {run.config, rank, 1}, replica);
  }
  if (!run.config.prefill) return;
  const int first = run.config.prefill->ranks();
  AddEngineMetrics(run, run.replay.sides[0], stats.by_side[0], stats.has_slo,
                   {run.config, 0, first}, *summary.prefill);
  AddEngineMetrics(run, run.replay.sides[1], stats.by_side[1], stats.has_slo,
                   {run.config, first, run.config.ranks()}, *summary.decode);
  const TransferTraffic& traffic = run.replay.total.transfers;
  const double idle_held = summary.prefill->ledger.mean[kAllocated] +
                           summary.decode->ledger.mean[kAllocated] -
                           summary.ledger.mean[kAllocated];
  summary.transfers = {.total = traffic.transfers,
                       .bytes = traffic.bytes,
                       .mean_ms = Ratio(Milliseconds(traffic.time), traffic.transfers),
                       .idle_held_bytes = std::llround(idle_held)};
}

}  // namespace kvsim::internal
