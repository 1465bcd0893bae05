// What a run found, as plain structs. A member has the name of its key in the JSON document, which
// docs/results.md defines. What cannot be known is absent here, and null there.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "kvsim/ledger.h"
#include "kvsim/replay.h"
#include "kvsim/settings.h"
#include "kvsim/step_time.h"
#include "kvsim/units.h"

namespace kvsim {

struct TraceSummary {
  std::vector<std::string> files;
  std::string format;
  std::int64_t skipped = 0;
};

// Here and below, `description` is one line for a person.
struct ModelSummary {
  std::string name;
  std::int64_t layers = 0;
  std::string kv_cache_dtype;
  int tensor_parallel_size = 1;
  int pipeline_parallel_size = 1;
  Bytes bytes_per_token = 0;
  Bytes state_bytes = 0;
  std::string description;
  std::vector<std::string> notes;  // what is left out or approximated
};

// Of one GPU.
struct PoolSummary {
  std::optional<Blocks> blocks;
  Bytes block_bytes = 0;
  std::int64_t groups = 0;
  std::optional<Bytes> bytes;            // of whole blocks
  Tokens block_size = 0;                 // as really used
  std::optional<Tokens> token_capacity;  // as the engine logs it
  bool unbounded = false;
  Tokens max_model_len = 0;
  std::optional<Bytes> weights_bytes;
  std::optional<std::string> weights_source;
  Bytes overhead_bytes = 0;
  std::string description;
};

// Where real means have mostly been, as factors on the simulated ones.
struct ExpectedRange {
  FactorRange tpot;
  FactorRange throughput;
  FactorRange ttft;
};

struct ClockSummary {
  std::string kind;
  std::optional<std::string> gpu;
  bool calibrated = false;
  std::string description;
  std::optional<ExpectedRange> expected_range;  // absent if the user gave the terms
  std::vector<std::string> outside_measured;    // what no measurement had
};

// In milliseconds. All are absent if no request has that time.
struct LatencySummary {
  std::optional<double> mean;
  std::optional<double> p50;
  std::optional<double> p90;
  std::optional<double> p99;
  std::optional<double> max;
};

// The metrics that any set of requests has: a run's, one replica's, or those of one priority.
struct RequestMetrics {
  struct {
    std::int64_t total = 0;
    std::int64_t finished = 0;
    std::int64_t truncated = 0;
    std::int64_t rejected = 0;
    std::int64_t timed_out = 0;
    struct {
      std::int64_t max_model_len = 0;
      std::int64_t pool = 0;
      std::int64_t max_tokens = 0;
    } truncated_by;
    struct {
      std::int64_t max_model_len = 0;
      std::int64_t pool = 0;
      std::int64_t policy = 0;
    } rejected_by;
  } requests;

  struct {
    Tokens prompt = 0;
    Tokens output = 0;
    Tokens hit = 0;
  } tokens;

  struct {
    std::optional<double> hit_rate;
    std::optional<Misses<Tokens>> misses;
    std::optional<Misses<double>> miss_rates;  // with hit_rate, they add up to 1
  } prefix;

  struct {
    std::int64_t total = 0;
    std::int64_t requests = 0;
    std::int64_t max_per_request = 0;
  } preemptions;

  struct {
    LatencySummary queue_ms;
    LatencySummary ttft_ms;
    LatencySummary tpot_ms;
    LatencySummary stall_ms;
    LatencySummary e2e_ms;
  } latency;

  struct {
    std::optional<double> requests_per_s;
    std::optional<double> output_tokens_per_s;
    std::optional<double> goodput_per_s;
  } throughput;

  struct {
    std::optional<double> attainment;
  } slo;
};

// Those of one tenant or priority, and what its requests' block tables refer to.
struct GroupMetrics : RequestMetrics {
  std::optional<Level> held_bytes;
  std::optional<double> held_fraction;  // of all groups' mean held bytes
};

// The largest cause of misses that a setting can cure.
struct MissCure {
  std::string cause;
  double miss_rate = 0;
  std::string setting;
  std::string advice;
};

struct TenantHolding {
  bool operator==(const TenantHolding&) const = default;

  std::string tenant;
  std::int64_t requests = 0;
  Bytes held_bytes = 0;
};

struct RequestHolding {
  bool operator==(const RequestHolding&) const = default;

  RequestId request = 0;
  std::optional<std::string> id;  // the log's own
  std::optional<std::string> tenant;
  Bytes held_bytes = 0;
};

// All that requests held at one moment, and the few that held the most, largest first.
struct Holders {
  bool operator==(const Holders&) const = default;

  Bytes held_bytes = 0;
  std::int64_t request_count = 0;
  std::vector<TenantHolding> tenants;
  std::vector<RequestHolding> requests;
};

struct PreemptionBurst {
  int replica = 0;
  Nanos start_ns = 0;
  Nanos end_ns = 0;
  std::int64_t preemptions = 0;
  Nanos time_ns = 0;  // of the middle one
  Holders holders;    // just before it
};

struct HoldersSummary {
  Holders at_peak;
  std::vector<PreemptionBurst> bursts;
};

// The most that any one tenant holds.
struct FairnessSummary {
  std::optional<double> max_held_fraction;  // its GroupMetrics::held_fraction
  std::optional<double> max_pool_fraction;  // its peak, over the usable pool
};

// In an unbounded pool the column of free bytes reads kNever, or NaN among means.
struct LedgerSummary {
  std::optional<Bytes> usable_bytes;
  MeanLedger mean{};
  std::optional<double> waste_fraction;           // "mean.waste_fraction"
  std::optional<double> physical_waste_fraction;  // "mean.physical_waste_fraction"
  Ledger peak{};
  Ledger at_peak{};
  Nanos peak_time_ns = 0;
  Ledger at_end{};
};

struct OffloadSummary {
  Tokens hit_tokens = 0;
  Bytes stored_bytes = 0;
  Bytes loaded_bytes = 0;
  Bytes evicted_bytes = 0;
  Bytes capacity_bytes = 0;
  Level resident_bytes;
  double load_ms = 0;
  double prefill_saved_ms = 0;
};

// One of SGLang's pools. A slot holds a token, or one request's states.
struct SlotPoolSummary {
  std::optional<std::int64_t> slots;
  Bytes slot_bytes = 0;
  std::int64_t host_slots = 0;
  Level allocated_slots;
  std::int64_t shortages = 0;
  std::int64_t evicted_slots = 0;
};

// The metrics of one replica, or of all of them.
struct EngineMetrics : RequestMetrics {
  PoolSummary pool;
  std::int64_t steps = 0;
  Nanos simulated_ns = 0;
  LedgerSummary ledger;
  // Allocated over usable bytes, as the engine's own gauge has it: 1 is 100%.
  struct {
    std::optional<double> mean;
    std::optional<double> peak;
  } kv_cache_usage;
  Tokens computed_tokens = 0;                       // "tokens.computed"
  Tokens recomputed_tokens = 0;                     // "tokens.recomputed"
  std::optional<Tokens> resolution_tokens;          // "prefix.resolution_tokens"
  std::optional<double> logged_hit_rate;            // "prefix.logged_hit_rate"
  std::optional<FirstPreemption> first_preemption;  // "preemptions.first"
  Level concurrency;
  Level queue;
  Level block_table_entries;
  OffloadSummary offload;
  std::optional<std::map<std::string, SlotPoolSummary>> pools;
  std::optional<std::string> binding_pool;
};

struct FleetSummary {
  int replicas = 1;
  Bytes duplicated_bytes = 0;
  struct {
    double requests = 1;
    double computed_tokens = 1;
    double allocated = 1;
  } imbalance;
};

struct DeploymentSummary {
  std::int64_t gpus = 1;  // all of them
};

// The replicas that prefill, or those that decode, summed.
struct SideSummary : EngineMetrics {
  int replicas = 1;
  std::int64_t gpus = 1;
  ModelSummary model;
};

// The prompts that decode replicas have pulled. Bytes are those of one GPU of each.
struct TransferSummary {
  std::int64_t total = 0;
  Bytes bytes = 0;
  std::optional<double> mean_ms;  // from the plan that asked for one until it ended
  // What requests hold for transfers on ranks that run no step, as a mean over the run. It is in
  // each side's ledger, and not in the whole run's means.
  Bytes idle_held_bytes = 0;
};

// One of the real engine's metrics, over the time that the run covers too.
struct ObservedMetric {
  std::optional<double> measured;
  std::optional<double> simulated;
  std::optional<double> error;  // simulated / measured - 1
};

struct RunSummary : EngineMetrics {
  std::string version;
  std::string engine;
  std::vector<std::string> alerts;
  std::vector<std::string> warnings;
  std::vector<std::string> assumptions;
  TraceSummary trace;
  DeploymentSummary deployment;
  ModelSummary model;
  ClockSummary clock;
  LatencySummary itl_ms;                                         // "latency.itl_ms"
  bool queue_growing = false;                                    // "queue.growing"
  std::optional<std::map<int, GroupMetrics>> by_priority;        // absent if there are too many
  std::optional<std::map<std::string, GroupMetrics>> by_tenant;  // absent if the log names none
  std::optional<MissCure> cure;                                  // "prefix.cure"
  std::optional<HoldersSummary> holders;
  FairnessSummary fairness;
  FleetSummary fleet;
  std::vector<EngineMetrics> replicas;  // empty if there is only one
  // Absent without disaggregation.
  std::optional<SideSummary> prefill;
  std::optional<SideSummary> decode;
  std::optional<TransferSummary> transfers;
  std::optional<std::map<std::string, ObservedMetric>> observed;
  Settings settings;  // the effective ones
};

}  // namespace kvsim
