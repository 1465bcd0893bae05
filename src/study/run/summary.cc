#include "study/run/summary.h"

#include <algorithm>
#include <string>

#include "study/metric/or_null.h"

namespace kvsim::internal {
namespace {

// An ordered object copies its members, deeply, whenever it outgrows its storage.
Json& Roomy(Json& json, std::size_t members) {
  if (json.is_null()) json = Json::object();
  json.get_ref<Json::object_t&>().reserve(members);
  return json;
}

Json Ratio(double part, double whole) { return whole > 0 ? Json(part / whole) : Json(); }

Json Milliseconds(double nanos) { return nanos / kMillisecond; }

void AddRequestCounts(const RequestTotals& totals, Json& requests) {
  Roomy(requests, 7)["total"] = totals.requests;
  for (const Status status : kStatuses) requests[Name(status)] = totals.Count(status);
  for (const Reason reason : {Reason::kMaxModelLen, Reason::kPool, Reason::kMaxTokens}) {
    requests["truncated_by"][Name(reason)] = totals.Count(Status::kTruncated, reason);
  }
  for (const Reason reason : {Reason::kMaxModelLen, Reason::kPool, Reason::kPolicy}) {
    requests["rejected_by"][Name(reason)] = totals.Count(Status::kRejected, reason);
  }
}

void AddLatencies(const RequestStats& stats, Json& latency) {
  Roomy(latency, kLatencyNames.size());
  for (std::size_t i = 0; i < kLatencyNames.size(); ++i) {
    const Distribution times = stats.latency[i].value_or(Distribution());
    Json& json = Roomy(latency[std::string(kLatencyNames[i]) + "_ms"], 5);
    for (const auto& [name, nanos] : times.Named()) {
      json[name] = stats.latency[i] ? Milliseconds(nanos) : Json();
    }
  }
}

// The metrics that any set of requests has.
void AddRequestMetrics(const RunResult& run, const RequestStats& stats, bool has_slo, Json& json) {
  const RequestTotals& all = stats.all;
  const RequestTotals& measured = stats.measured;
  AddRequestCounts(all, json["requests"]);

  Json& tokens = Roomy(json["tokens"], 5);
  tokens["prompt"] = all.prompt;
  tokens["output"] = all.output;
  tokens["hit"] = all.hit;

  const bool hits_known = run.trace->knows_sharing || !run.config.cache.prefix_caching;
  json["prefix"]["hit_rate"] =
      hits_known ? Ratio(measured.hit + measured.host_hit, measured.admitted_prompt) : Json();

  Json& preemptions = Roomy(json["preemptions"], 4);
  preemptions["total"] = all.preemptions;
  preemptions["requests"] = all.preempted;
  preemptions["max_per_request"] = all.most_preemptions;

  AddLatencies(stats, json["latency"]);
  const double seconds = static_cast<double>(run.replay.total.end - run.config.warmup) / kSecond;
  json["throughput"]["requests_per_s"] =
      Ratio(measured.Count(Status::kFinished) + measured.Count(Status::kTruncated), seconds);
  json["throughput"]["output_tokens_per_s"] = Ratio(measured.output, seconds);
  json["slo"]["attainment"] = has_slo ? Ratio(measured.within_slo, measured.requests) : Json();
}

template <typename Columns>
Json LedgerJson(const EngineConfig& config, const Columns& columns) {
  Json json;
  Roomy(json, kLedgerColumns + 1);
  for (std::size_t i = 0; i < kLedgerColumns; ++i) {
    json[kLedgerColumnNames[i]] = i == kFree && !config.cache.blocks ? Json() : Json(columns[i]);
  }
  return json;
}

void AddLedger(const EngineConfig& config, const Activity& activity, int pools, Json& ledger) {
  const CacheConfig& cache = config.cache;
  const MeanLedger& mean = activity.usage.mean;
  Roomy(ledger, 6)["usable_bytes"] =
      cache.blocks ? Json((*cache.blocks - 1) * cache.paging.block_bytes * pools) : Json();
  ledger["mean"] = LedgerJson(config, mean);
  ledger["mean"]["waste_fraction"] =
      Ratio(mean[kRounding] + mean[kOutOfWindow] + mean[kReserved] + mean[kPadding],
            mean[kAllocated] + mean[kShared]);
  ledger["peak"] = LedgerJson(config, activity.usage.peak);
  ledger["at_peak"] = LedgerJson(config, activity.at_peak);
  ledger["peak_time_ns"] = activity.peak_time;
  ledger["at_end"] = LedgerJson(config, activity.at_end);
}

void AddLevel(const Level& level, Json& json) {
  json["peak"] = level.peak;
  json["mean"] = level.mean;
}

Json FirstPreemptionJson(const EngineConfig& config, const FirstPreemption& first) {
  return {{"time_ns", first.time},        {"replica", first.replica},
          {"step", first.step},           {"victim", first.victim},
          {"needed_by", first.needed_by}, {"ledger", LedgerJson(config, first.ledger)}};
}

void AddHostTier(const Activity& activity, Tokens hit, Bytes capacity, Json& offload) {
  Roomy(offload, 8)["hit_tokens"] = hit;
  offload["stored_bytes"] = activity.host.stored_bytes;
  offload["loaded_bytes"] = activity.host.loaded_bytes;
  offload["evicted_bytes"] = activity.host.evicted_bytes;
  offload["capacity_bytes"] = capacity;
  AddLevel(activity.usage.host_bytes, offload["resident_bytes"]);
  offload["load_ms"] = Milliseconds(activity.host.load_time);
  offload["prefill_saved_ms"] = Milliseconds(activity.host.prefill_time_saved);
}

// The metrics of one replica, or of all `pools` of them.
void AddEngineMetrics(const RunResult& run, const Activity& activity, const RequestStats& stats,
                      bool has_slo, int pools, Json& json) {
  const EngineConfig& config = run.config;
  Roomy(json, 32)["steps"] = activity.steps;
  json["simulated_ns"] = activity.end;
  AddLedger(config, activity, pools, json["ledger"]);
  AddRequestMetrics(run, stats, has_slo, json);
  json["tokens"]["computed"] = activity.computed_tokens;
  json["tokens"]["recomputed"] = activity.recomputed_tokens;
  json["prefix"]["resolution_tokens"] = ValueOrNull(run.trace->block_size);
  json["preemptions"]["first"] =
      activity.first_preemption ? FirstPreemptionJson(config, *activity.first_preemption) : Json();
  AddLevel(activity.usage.running, json["concurrency"]);
  AddLevel(activity.usage.waiting, json["queue"]);
  AddLevel(activity.usage.table_entries, json["block_table_entries"]);
  AddHostTier(activity, stats.all.host_hit, config.host.bytes * pools, json["offload"]);
}

// The largest replica's figure over the mean of them all.
template <typename Replica, typename Figure>
Json Imbalance(const std::vector<Replica>& replicas, const Figure& figure) {
  double sum = 0;
  double most = 0;
  for (const Replica& replica : replicas) {
    sum += figure(replica);
    most = std::max<double>(most, figure(replica));
  }
  return sum > 0 ? most * static_cast<double>(replicas.size()) / sum : 1.0;
}

void AddFleet(const RunResult& run, const RunStats& stats, Json& fleet) {
  const std::vector<Activity>& replicas = run.replay.replicas;
  Roomy(fleet, 3)["replicas"] = run.config.replicas;
  fleet["duplicated_bytes"] = run.replay.duplicated_bytes;
  Json& imbalance = fleet["imbalance"];
  imbalance["requests"] = Imbalance(stats.by_replica, [](auto& r) { return r.all.requests; });
  imbalance["computed_tokens"] = Imbalance(replicas, [](auto& r) { return r.computed_tokens; });
  imbalance["allocated"] = Imbalance(replicas, [](auto& r) { return r.usage.mean[kAllocated]; });
}

}  // namespace

void AddMetrics(const RunResult& run, const RunStats& stats, Json& summary) {
  AddEngineMetrics(run, run.replay.total, stats.total, stats.has_slo, run.config.replicas, summary);
  summary["queue"]["growing"] = stats.queue_growing;
  for (const auto& [priority, share] : stats.by_priority) {
    Json& json = Roomy(summary["by_priority"], stats.by_priority.size())[std::to_string(priority)];
    AddRequestMetrics(run, share, stats.has_slo, Roomy(json, 7));
  }
  if (stats.by_priority.empty()) summary["by_priority"] = nullptr;
  AddFleet(run, stats, summary["fleet"]);
  Json& replicas = summary["replicas"] = Json::array();
  for (std::size_t i = 0; i < run.replay.replicas.size(); ++i) {
    replicas[i]["pool"] = summary["pool"];
    AddEngineMetrics(run, run.replay.replicas[i], stats.by_replica[i], stats.has_slo, 1,
                     replicas[i]);
  }
}

}  // namespace kvsim::internal
