// The table of a run's result: each field's path, beside the member that holds it. The JSON writer,
// its reader, and the look-up of a metric by path all walk it, in this order.
//
// A member may be a number, a truth value, a string, a record that has a table here, or an
// optional, vector or map of those.
#pragma once

#include <concepts>
#include <cstddef>
#include <type_traits>

#include "kvsim/run_summary.h"

namespace kvsim::internal {

// `Record`, const or not.
template <typename T, typename Record>
concept RecordOf = std::same_as<std::remove_const_t<T>, Record>;

void Fields(auto& field, RecordOf<TraceSummary> auto& trace) {
  field("files", trace.files);
  field("format", trace.format);
  field("skipped", trace.skipped);
}

void Fields(auto& field, RecordOf<ModelSummary> auto& model) {
  field("name", model.name);
  field("layers", model.layers);
  field("kv_cache_dtype", model.kv_cache_dtype);
  field("tensor_parallel_size", model.tensor_parallel_size);
  field("pipeline_parallel_size", model.pipeline_parallel_size);
  field("bytes_per_token", model.bytes_per_token);
  field("state_bytes", model.state_bytes);
  field("description", model.description);
  field("notes", model.notes);
}

void Fields(auto& field, RecordOf<PoolSummary> auto& pool) {
  field("blocks", pool.blocks);
  field("block_bytes", pool.block_bytes);
  field("groups", pool.groups);
  field("bytes", pool.bytes);
  field("block_size", pool.block_size);
  field("token_capacity", pool.token_capacity);
  field("unbounded", pool.unbounded);
  field("max_model_len", pool.max_model_len);
  field("weights_bytes", pool.weights_bytes);
  field("weights_source", pool.weights_source);
  field("overhead_bytes", pool.overhead_bytes);
  field("description", pool.description);
}

void Fields(auto& field, RecordOf<FactorRange> auto& range) {
  field("low", range.low);
  field("high", range.high);
}

void Fields(auto& field, RecordOf<ExpectedRange> auto& range) {
  field("tpot", range.tpot);
  field("throughput", range.throughput);
  field("ttft", range.ttft);
}

void Fields(auto& field, RecordOf<ClockSummary> auto& clock) {
  field("kind", clock.kind);
  field("gpu", clock.gpu);
  field("calibrated", clock.calibrated);
  field("description", clock.description);
  field("expected_range", clock.expected_range);
  field("outside_measured", clock.outside_measured);
}

void Fields(auto& field, RecordOf<LatencySummary> auto& latency) {
  field("mean", latency.mean);
  field("p50", latency.p50);
  field("p90", latency.p90);
  field("p99", latency.p99);
  field("max", latency.max);
}

void Fields(auto& field, RecordOf<Level> auto& level) {
  field("peak", level.peak);
  field("mean", level.mean);
}

template <typename Columns>
  requires RecordOf<Columns, Ledger> || RecordOf<Columns, MeanLedger>
void Fields(auto& field, Columns& ledger) {
  for (std::size_t i = 0; i < kLedgerColumns; ++i) field(kLedgerColumnNames[i], ledger[i]);
}

template <typename Causes>
  requires RecordOf<Causes, Misses<Tokens>> || RecordOf<Causes, Misses<double>>
void Fields(auto& field, Causes& misses) {
  for (std::size_t i = 0; i < kMissCauses; ++i) field(kMissCauseNames[i], misses[i]);
}

void Fields(auto& field, RecordOf<MissCure> auto& cure) {
  field("cause", cure.cause);
  field("miss_rate", cure.miss_rate);
  field("setting", cure.setting);
  field("advice", cure.advice);
}

void Fields(auto& field, RecordOf<TenantHolding> auto& holding) {
  field("tenant", holding.tenant);
  field("requests", holding.requests);
  field("held_bytes", holding.held_bytes);
}

void Fields(auto& field, RecordOf<RequestHolding> auto& holding) {
  field("request", holding.request);
  field("id", holding.id);
  field("tenant", holding.tenant);
  field("held_bytes", holding.held_bytes);
}

void Fields(auto& field, RecordOf<Holders> auto& holders) {
  field("held_bytes", holders.held_bytes);
  field("request_count", holders.request_count);
  field("tenants", holders.tenants);
  field("requests", holders.requests);
}

void Fields(auto& field, RecordOf<PreemptionBurst> auto& burst) {
  field("replica", burst.replica);
  field("start_ns", burst.start_ns);
  field("end_ns", burst.end_ns);
  field("preemptions", burst.preemptions);
  field("time_ns", burst.time_ns);
  field("holders", burst.holders);
}

void Fields(auto& field, RecordOf<HoldersSummary> auto& holders) {
  field("at_peak", holders.at_peak);
  field("bursts", holders.bursts);
}

void Fields(auto& field, RecordOf<LedgerSummary> auto& ledger) {
  field("usable_bytes", ledger.usable_bytes);
  field("mean", ledger.mean);
  field("mean.waste_fraction", ledger.waste_fraction);
  field("mean.physical_waste_fraction", ledger.physical_waste_fraction);
  field("peak", ledger.peak);
  field("at_peak", ledger.at_peak);
  field("peak_time_ns", ledger.peak_time_ns);
  field("at_end", ledger.at_end);
}

void Fields(auto& field, RecordOf<FirstPreemption> auto& first) {
  field("time_ns", first.time);
  field("replica", first.replica);
  field("step", first.step);
  field("victim", first.victim);
  field("needed_by", first.needed_by);
  field("ledger", first.ledger);
}

void Fields(auto& field, RecordOf<OffloadSummary> auto& offload) {
  field("hit_tokens", offload.hit_tokens);
  field("stored_bytes", offload.stored_bytes);
  field("loaded_bytes", offload.loaded_bytes);
  field("evicted_bytes", offload.evicted_bytes);
  field("capacity_bytes", offload.capacity_bytes);
  field("resident_bytes", offload.resident_bytes);
  field("load_ms", offload.load_ms);
  field("prefill_saved_ms", offload.prefill_saved_ms);
}

void Fields(auto& field, RecordOf<SlotPoolSummary> auto& pool) {
  field("slots", pool.slots);
  field("slot_bytes", pool.slot_bytes);
  field("host_slots", pool.host_slots);
  field("allocated_slots", pool.allocated_slots);
  field("shortages", pool.shortages);
  field("evicted_slots", pool.evicted_slots);
}

// Of RequestMetrics, or of what extends it.
void RequestFields(auto& field, auto& metrics) {
  field("requests.total", metrics.requests.total);
  field("requests.finished", metrics.requests.finished);
  field("requests.truncated", metrics.requests.truncated);
  field("requests.rejected", metrics.requests.rejected);
  field("requests.timed_out", metrics.requests.timed_out);
  field("requests.truncated_by.max_model_len", metrics.requests.truncated_by.max_model_len);
  field("requests.truncated_by.pool", metrics.requests.truncated_by.pool);
  field("requests.truncated_by.max_tokens", metrics.requests.truncated_by.max_tokens);
  field("requests.rejected_by.max_model_len", metrics.requests.rejected_by.max_model_len);
  field("requests.rejected_by.pool", metrics.requests.rejected_by.pool);
  field("requests.rejected_by.policy", metrics.requests.rejected_by.policy);

  field("tokens.prompt", metrics.tokens.prompt);
  field("tokens.output", metrics.tokens.output);
  field("tokens.hit", metrics.tokens.hit);

  field("prefix.hit_rate", metrics.prefix.hit_rate);
  field("prefix.misses", metrics.prefix.misses);
  field("prefix.miss_rates", metrics.prefix.miss_rates);

  field("preemptions.total", metrics.preemptions.total);
  field("preemptions.requests", metrics.preemptions.requests);
  field("preemptions.max_per_request", metrics.preemptions.max_per_request);

  field("latency.queue_ms", metrics.latency.queue_ms);
  field("latency.ttft_ms", metrics.latency.ttft_ms);
  field("latency.tpot_ms", metrics.latency.tpot_ms);
  field("latency.stall_ms", metrics.latency.stall_ms);
  field("latency.e2e_ms", metrics.latency.e2e_ms);

  field("throughput.requests_per_s", metrics.throughput.requests_per_s);
  field("throughput.output_tokens_per_s", metrics.throughput.output_tokens_per_s);
  field("throughput.goodput_per_s", metrics.throughput.goodput_per_s);

  field("slo.attainment", metrics.slo.attainment);
}

// Of EngineMetrics, or of what extends it.
void EngineFields(auto& field, auto& metrics) {
  field("pool", metrics.pool);
  field("steps", metrics.steps);
  field("simulated_ns", metrics.simulated_ns);
  field("ledger", metrics.ledger);
  field("kv_cache_usage.mean", metrics.kv_cache_usage.mean);
  field("kv_cache_usage.peak", metrics.kv_cache_usage.peak);
  RequestFields(field, metrics);
  field("tokens.computed", metrics.computed_tokens);
  field("tokens.recomputed", metrics.recomputed_tokens);
  field("prefix.resolution_tokens", metrics.resolution_tokens);
  field("prefix.logged_hit_rate", metrics.logged_hit_rate);
  field("preemptions.first", metrics.first_preemption);
  field("concurrency", metrics.concurrency);
  field("queue", metrics.queue);
  field("block_table_entries", metrics.block_table_entries);
  field("offload", metrics.offload);
  field("pools", metrics.pools);
  field("binding_pool", metrics.binding_pool);
}

void Fields(auto& field, RecordOf<GroupMetrics> auto& metrics) {
  RequestFields(field, metrics);
  field("held_bytes", metrics.held_bytes);
  field("held_fraction", metrics.held_fraction);
}

void Fields(auto& field, RecordOf<EngineMetrics> auto& metrics) { EngineFields(field, metrics); }

void Fields(auto& field, RecordOf<SideSummary> auto& side) {
  field("replicas", side.replicas);
  field("gpus", side.gpus);
  field("model", side.model);
  EngineFields(field, side);
}

void Fields(auto& field, RecordOf<TransferSummary> auto& transfers) {
  field("total", transfers.total);
  field("bytes", transfers.bytes);
  field("mean_ms", transfers.mean_ms);
  field("idle_held_bytes", transfers.idle_held_bytes);
}

void Fields(auto& field, RecordOf<FleetSummary> auto& fleet) {
  field("replicas", fleet.replicas);
  field("duplicated_bytes", fleet.duplicated_bytes);
  field("imbalance.requests", fleet.imbalance.requests);
  field("imbalance.computed_tokens", fleet.imbalance.computed_tokens);
  field("imbalance.allocated", fleet.imbalance.allocated);
}

void Fields(auto& field, RecordOf<ObservedMetric> auto& metric) {
  field("measured", metric.measured);
  field("simulated", metric.simulated);
  field("error", metric.error);
}

void Fields(auto& field, RecordOf<RunSummary> auto& run) {
  field("version", run.version);
  field("engine", run.engine);
  field("alerts", run.alerts);
  field("warnings", run.warnings);
  field("assumptions", run.assumptions);
  field("trace", run.trace);
  field("model", run.model);
  field("deployment.gpus", run.deployment.gpus);
  field("clock", run.clock);
  EngineFields(field, run);
  field("latency.itl_ms", run.itl_ms);
  field("queue.growing", run.queue_growing);
  field("prefix.cure", run.cure);
  field("by_priority", run.by_priority);
  field("by_tenant", run.by_tenant);
  field("fairness.max_held_fraction", run.fairness.max_held_fraction);
  field("fairness.max_pool_fraction", run.fairness.max_pool_fraction);
  field("holders", run.holders);
  field("fleet", run.fleet);
  field("replicas", run.replicas);
  field("prefill", run.prefill);
  field("decode", run.decode);
  field("transfers", run.transfers);
  field("observed", run.observed);
  field("settings", run.settings);
}

}  // namespace kvsim::internal
