// Everything that a replay depends on besides its trace, with no default left to resolve.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "kvsim/engine_rules.h"
#include "kvsim/paging.h"
#include "kvsim/sglang_config.h"
#include "kvsim/step_time.h"
#include "kvsim/units.h"

namespace kvsim {

// When blocks enter the prefix cache, and how they leave it.
enum class CacheStyle : std::uint8_t {
  kPlanned,   // vLLM: as soon as their step is planned
  kComputed,  // TensorRT-LLM: once their step has ended
  kRadix,     // SGLang: prompts once computed, outputs at the end; evicted by whole leaves
};

// What speculative decoding asks of the cache. A state group's spare blocks are in its GroupKind.
struct CacheSpeculation {
  Tokens drafts = 0;               // proposed after each step; 0 is no speculation
  Tokens lookahead = 0;            // the slots that a draft model writes past the computed tokens
  bool hashes_next_token = false;  // a block's hash also covers the token after it

  Tokens hash_lookahead() const { return hashes_next_token ? 1 : 0; }
};

struct CacheConfig {
  Paging paging;
  std::optional<Blocks> blocks;  // one of which is never used; unbounded if absent
  bool prefix_caching = true;
  std::optional<Tokens> retention_interval = 0;  // absent is vLLM's `None`
  CacheStyle style = CacheStyle::kPlanned;
  std::string eviction = "lru";
  CacheSpeculation speculation;
};

struct HostTierConfig {
  Bytes bytes = 0;  // per GPU; 0 is no host tier
  double bytes_per_second = 0;
};

// Whether prefill and decode share a step.
enum class Batching : std::uint8_t { kMixed, kPrefillFirst };

struct SchedulerConfig {
  Tokens max_model_len = 0;
  bool length_limited_by_pool = false;  // max_model_len is what the pool holds, not the model
  Tokens max_num_batched_tokens = 8192;
  std::int64_t max_num_seqs = 1024;
  Tokens long_prefill_token_threshold = 0;
  bool chunked_prefill = true;
  bool async_scheduling = true;
  int async_scheduling_depth = 2;
  Batching batching = Batching::kMixed;

  // Names from the tables in kvsim/policies.h.
  std::string queue_order = "fcfs";
  std::string admission = "vllm";
  std::string victim = "newest";

  // Settings of the built-in admission policies.
  double watermark = 0;
  bool reserve_full_isl = true;
  double schedule_conservativeness = 1;
  double router_token_ratio = 0.85;
  Nanos ttft_target = 2 * kSecond;

  // So many at the head of the queue are sorted by their hits, once this share of the pool is held.
  std::int64_t cache_aware_window = 0;
  double cache_aware_threshold = 0.5;

  // The most steps that have been planned and have not settled.
  int open_plans() const { return async_scheduling ? async_scheduling_depth : 1; }
};

struct ClientConfig {
  std::optional<std::int64_t> max_concurrency;  // a request is sent only when fewer are open
  bool ignore_arrival_times = false;            // they then give only the order of sending
  std::optional<Nanos> timeout;                 // from sending to the last token
  std::optional<Tokens> max_tokens;             // the cap of requests that state none
  bool exact_max_tokens = false;                // that cap is the true length
  bool ignore_eos = false;  // clients say so, and policies then expect outputs to reach their caps
  bool reuse_outputs = true;
};

// Each rank of a replica has a pool and a scheduler of its own.
struct DataParallelConfig {
  int ranks = 1;
  bool in_lockstep = false;  // they share experts, and so take each step together
};

struct EngineConfig {
  int ranks() const { return replicas * data_parallel.ranks; }
  // Results number the prefill side's first.
  int all_ranks() const { return ranks() + (prefill ? prefill->ranks() : 0); }
  const EngineConfig& SideOf(int rank) const {
    return prefill && rank < prefill->ranks() ? *prefill : *this;
  }

  CacheConfig cache;
  HostTierConfig host;
  SchedulerConfig scheduler;
  ClientConfig clients;
  StepTime step_time;
  int replicas = 1;
  std::string router = "round-robin";
  Nanos warmup = 0;  // the ledger's means and peaks start here
  // Fast-forwards steady decoding. Results are the same without it; tests check that.
  bool fast_path = true;
  bool misses = true;  // gives each missed token a cause, if the trace knows its sharing
  EngineRules rules;
  SglangConfig sglang;
  double acceptance_length = 1;  // the mean output of a step that verifies drafts
  DataParallelConfig data_parallel;

  // With disaggregation, the replicas that compute prompts; all the above then describes those that
  // decode. The prefill side's `clients` and `warmup` are not read.
  std::shared_ptr<const EngineConfig> prefill;
  double transfer_bytes_per_second = 0;  // of each GPU's link
};

inline HoldingLimits HoldingLimitsOf(const EngineConfig& config) {
  const SchedulerConfig& scheduler = config.scheduler;
  return {.max_model_len = scheduler.max_model_len,
          .in_flight = scheduler.open_plans() * scheduler.max_num_batched_tokens,
          .prefix_caching = config.cache.prefix_caching};
}

}  // namespace kvsim
