// Small random replays that the engine agrees to start.
#pragma once

#include <algorithm>
#include <memory>
#include <ostream>

#include "engine/random_trace.h"
#include "kvsim/engine_config.h"
#include "kvsim/error.h"
#include "kvsim/layout.h"

namespace kvsim::internal {

struct Case {
  Trace trace;
  EngineConfig config;
};

inline Layout RandomLayout(Dice& dice, Tokens block_size) {
  using enum Retention;
  if (dice.Chance(0.35)) return UniformLayout(2, 1, 1);
  Layout layout;
  for (int kinds = dice.Int(1, 3); kinds > 0; --kinds) {
    LayerCache cache = {.retention = dice.OneOf({kFull, kSliding, kSliding, kChunked, kState})};
    if (cache.retention == kState) {
      cache.state_bytes = dice.Between(1, 12 * block_size);
    } else {
      cache.kv_heads = dice.OneOf({1, 1, 1, 2, 3});
      cache.head_dim = cache.v_head_dim = 1;
    }
    if (cache.retention == kSliding) cache.window = dice.Between(1, dice.OneOf({3, 12, 40}));
    if (cache.retention == kChunked) {
      cache.window = dice.Chance(0.8) ? block_size * dice.Between(1, 6) : dice.Between(1, 30);
    }
    layout.layers.insert(layout.layers.end(), dice.Between(1, 3), {cache});
  }
  return layout;
}

// Draws again while vLLM would refuse the layout.
inline CacheConfig RandomCache(Dice& dice, Tokens max_model_len) {
  CacheConfig cache = {.prefix_caching = dice.Chance(0.85)};
  PagingOptions options = {.block_size = dice.OneOf({1, 2, 3, 4, 4, 8, 16}),
                           .hybrid_manager = dice.Chance(0.9)};
  if (!cache.prefix_caching) options.state_block_size = max_model_len;
  try {
    cache.paging = PageLayout(RandomLayout(dice, options.block_size), options);
  } catch (const Error&) {
    return RandomCache(dice, max_model_len);
  }
  const Tokens alignment = cache.paging.alignment;
  const Tokens checkpoint_alignment = cache.prefix_caching ? dice.OneOf({0, 1, 2}) : 0;
  for (GroupKind& kind : cache.paging.kinds) {
    if (kind.retention == Retention::kState) kind.checkpoint_alignment = checkpoint_alignment;
    if (kind.retention == Retention::kChunked && cache.prefix_caching &&
        (kind.block_size != alignment || kind.window % alignment != 0)) {
      return RandomCache(dice, max_model_len);
    }
    if (kind.retention == Retention::kSliding || kind.retention == Retention::kState) {
      cache.retention_interval = alignment * dice.OneOf({0, 0, 1, 2, 3});
    }
  }
  if (dice.Chance(0.3)) cache.retention_interval.reset();
  return cache;
}

inline SchedulerConfig RandomVllmScheduler(Dice& dice, int stretch) {
  SchedulerConfig scheduler = {
      .max_model_len = stretch * dice.Between(2, dice.OneOf({40, 100, 170, 170})),
      .max_num_batched_tokens = dice.Between(1, dice.OneOf({8, 40, 200})),
      .max_num_seqs = dice.OneOf({1, 3, 8, 32, 32}),
      .long_prefill_token_threshold = dice.Chance(0.25) ? dice.Between(1, 30) : 0,
      .chunked_prefill = dice.Chance(0.85),
      .async_scheduling = dice.Chance(0.5),
      .watermark = dice.Chance(0.25) ? 0.3 * dice.Fraction() : 0,
      .reserve_full_isl = dice.Chance(0.6)};
  if (!scheduler.chunked_prefill) scheduler.max_num_batched_tokens += scheduler.max_model_len;
  scheduler.max_num_seqs = std::min(scheduler.max_num_seqs, scheduler.max_num_batched_tokens);
  if (dice.Chance(0.3)) scheduler.queue_order = scheduler.victim = "priority";
  return scheduler;
}

// One replica under vLLM's rules. The pool is often as small as vLLM allows. Outputs and the
// length limit are multiplied by `stretch`.
inline Case RandomVllmCase(Dice& dice, int stretch = 1) {
  Case made = {RandomTrace(dice), {.scheduler = RandomVllmScheduler(dice, stretch)}};
  for (Request& request : made.trace.requests) request.output *= stretch;
  EngineConfig& config = made.config;
  const SchedulerConfig& scheduler = config.scheduler;
  config.cache = RandomCache(dice, scheduler.max_model_len);
  config.rules.state_refuses_retention_interval = false;
  for (bool EngineRules::* rule :
       {&EngineRules::retains_prompt_end, &EngineRules::hits_older_copy_of_state,
        &EngineRules::keeps_resume_state, &EngineRules::demotes_superseded_states,
        &EngineRules::detaches_state_checkpoint}) {
    config.rules.*rule = dice.Chance(0.7);
  }
  const Blocks least = MostBlocksHeld(
      config.cache.paging, scheduler.max_model_len,
      {.max_model_len = scheduler.max_model_len,
       .in_flight = (scheduler.async_scheduling ? 2 : 1) * scheduler.max_num_batched_tokens,
       .prefix_caching = config.cache.prefix_caching});
  config.cache.blocks = 1 + least + dice.Between(0, least * dice.OneOf({0, 1, 1, 4}));
  config.clients.reuse_outputs = dice.Chance(0.7);
  config.step_time = {.base = 10.0 * kMillisecond * dice.OneOf({1, 1, 5})};
  if (dice.Chance(0.6)) {
    config.step_time.per_token = dice.Int(0, 300'000);
    config.step_time.per_context_token = dice.Int(0, 9'000);
  }
  return made;
}

inline void AddRandomPolicies(EngineConfig& config, Dice& dice) {
  static const Policies kPolicies;
  const std::vector<AdmissionEntry>& admissions = kPolicies.admissions();
  SchedulerConfig& scheduler = config.scheduler;
  scheduler.admission = admissions[dice.Between(0, std::ssize(admissions) - 1)].name;
  if (dice.Chance(0.5)) scheduler.queue_order = dice.NameOf(QueueOrderNames());
  if (dice.Chance(0.5)) scheduler.victim = dice.NameOf(VictimNames());
  if (dice.Chance(0.4)) scheduler.batching = Batching::kPrefillFirst;
  scheduler.schedule_conservativeness = dice.OneOf({0.1, 1.0, 2.0});
  if (scheduler.admission == "sglang") scheduler.admission = "vllm";  // tests/sglang has its cases
  config.cache.style = dice.OneOf({CacheStyle::kPlanned, CacheStyle::kComputed});
}

inline void AddRandomClients(Case& made, Dice& dice) {
  ClientConfig& clients = made.config.clients;
  if (dice.Chance(0.2)) {
    clients.max_concurrency = dice.Between(1, 8);
    clients.ignore_arrival_times = dice.Chance(0.5);
  }
  if (dice.Chance(0.2)) clients.timeout = dice.Between(1, 200) * 10 * kMillisecond;
  if (dice.Chance(0.2)) clients.max_tokens = dice.Between(1, 80);
  clients.exact_max_tokens = dice.Chance(0.3);
  clients.ignore_eos = dice.Chance(0.2);
  if (dice.Chance(0.8)) return;
  for (RequestId id = 1; id < std::ssize(made.trace.requests); ++id) {
    while (dice.Chance(0.4)) {
      made.trace.dependencies.push_back(
          {id, dice.Int(0, id - 1), dice.OneOf({0, 10, 75}) * kMillisecond});
    }
  }
}

inline void AddRandomFleet(EngineConfig& config, Dice& dice) {
  config.replicas = dice.Int(2, 4);
  config.router = dice.NameOf(RouterNames());
}

// From too small for one prompt to large enough for all, and from far quicker than a step to far
// slower. Returns false, and adds none, where vLLM would not start with one.
inline bool AddRandomHostTier(EngineConfig& config, Dice& dice) {
  const Paging& paging = config.cache.paging;
  if (config.cache.style == CacheStyle::kRadix) return false;
  if (paging.state_bytes > 0 && !config.cache.prefix_caching) return false;
  const Blocks one_prompt = paging.groups() * CeilDiv(90, paging.kinds[0].block_size);
  config.host = {
      .bytes = paging.block_bytes * dice.Between(1, one_prompt * dice.OneOf({1, 3, 30})),
      .bytes_per_second = static_cast<double>(paging.block_bytes * dice.OneOf({20, 400, 100'000}))};
  for (bool EngineRules::* rule :
       {&EngineRules::offload_stores_in_part, &EngineRules::offload_waits_only_for_hit,
        &EngineRules::offload_finds_junction, &EngineRules::counts_loaded_state_apart}) {
    config.rules.*rule = dice.Chance(0.7);
  }
  return true;
}

// Keeps the pool as far above the least that starts as it was.
template <typename Change>
void ChangeLimits(EngineConfig& config, Change change) {
  const auto least = [&] {
    return MostBlocksHeld(config.cache.paging, config.scheduler.max_model_len,
                          HoldingLimitsOf(config));
  };
  const Blocks before = least();
  change();
  if (config.cache.blocks) *config.cache.blocks += least() - before;
}

inline void AddRandomSpeculation(EngineConfig& config, Dice& dice) {
  const Tokens drafts = dice.Between(1, 5);
  const bool has_model = dice.Chance(0.6);
  config.cache.speculation = {drafts, has_model ? drafts : 0, has_model};
  const Tokens step = dice.OneOf({1, 100, 500});
  config.acceptance_length =
      1 + static_cast<double>(dice.Between(0, drafts * 1000 / step) * step) / 1000;
  ChangeLimits(config, [&] {
    config.scheduler.max_num_batched_tokens += drafts;
    for (GroupKind& kind : config.cache.paging.kinds) {
      if (kind.retention == Retention::kState) kind.spare_blocks = drafts;
    }
  });
}

// The link is from far quicker than a step to far slower.
inline void AddRandomPrefillSide(EngineConfig& config, Dice& dice, int most_replicas) {
  auto prefill = std::make_shared<EngineConfig>(config);
  prefill->replicas = dice.Int(1, most_replicas);
  config.prefill = std::move(prefill);
  config.host = {};
  config.transfer_bytes_per_second =
      static_cast<double>(config.cache.paging.block_bytes * dice.OneOf({50, 1000, 100'000}));
}

// Any setting may differ from vLLM's.
// Only a cluster has data-parallel ranks or a prefill side.
inline Case RandomCase(Dice& dice, int stretch = 1, bool is_cluster = true) {
  Case made = RandomVllmCase(dice, stretch);
  EngineConfig& config = made.config;
  if (dice.Chance(0.7)) AddRandomPolicies(config, dice);
  if (dice.Chance(0.5)) config.cache.eviction = dice.NameOf(EvictionNames());
  if (dice.Chance(0.3)) AddRandomFleet(config, dice);
  if (dice.Chance(0.08)) config.cache.blocks.reset();
  if (dice.Chance(0.25)) config.warmup = dice.Between(1, 100) * 5 * kMillisecond;
  if (dice.Chance(0.3)) {
    config.step_time.per_cache_byte = 100 * dice.Fraction();
    config.step_time.per_attention = dice.Fraction();
    config.step_time.if_prefills = 3 * kMillisecond;
    config.step_time.if_decodes = kMillisecond;
  }
  AddRandomClients(made, dice);
  if (dice.Chance(0.4)) AddRandomHostTier(config, dice);
  if (dice.Chance(0.25)) AddRandomSpeculation(config, dice);
  if (dice.Chance(0.15))
    ChangeLimits(config, [&] { config.scheduler.async_scheduling_depth = dice.Int(3, 4); });
  if (dice.Chance(0.15)) {
    config.scheduler.cache_aware_window = dice.Between(2, 8);
    config.scheduler.cache_aware_threshold = dice.OneOf({0.0, 0.5, 0.9});
  }
  if (is_cluster && dice.Chance(0.15)) config.data_parallel = {dice.Int(2, 3), dice.Chance(0.7)};
  if (is_cluster && dice.Chance(0.2)) AddRandomPrefillSide(config, dice, 3);
  return made;
}

// The settings that most often explain a failure.
inline std::ostream& operator<<(std::ostream& out, const Case& made) {
  const auto& [cache, scheduler, clients] =
      std::tie(made.config.cache, made.config.scheduler, made.config.clients);
  for (const GroupKind& kind : cache.paging.kinds) {
    out << kind.groups << " x (retention " << static_cast<int>(kind.retention) << ", window "
        << kind.window << ", block " << kind.block_size << "), ";
  }
  return out << cache.blocks.value_or(0) << " blocks of " << cache.paging.block_bytes
             << " B, caching " << cache.prefix_caching << ", style "
             << static_cast<int>(cache.style) << ", " << cache.eviction << "; "
             << scheduler.admission << ", " << scheduler.queue_order << ", " << scheduler.victim
             << ", batching " << static_cast<int>(scheduler.batching) << ", async "
             << scheduler.async_scheduling << ", chunked " << scheduler.chunked_prefill
             << ", budget " << scheduler.max_num_batched_tokens << ", threshold "
             << scheduler.long_prefill_token_threshold << ", length " << scheduler.max_model_len
             << "; " << made.config.replicas << " x " << made.config.router << ", host "
             << made.config.host.bytes << ", timeout " << clients.timeout.value_or(0)
             << ", warm-up " << made.config.warmup << "; drafts " << cache.speculation.drafts
             << ", depth " << scheduler.open_plans() << ", window " << scheduler.cache_aware_window
             << ", ranks " << made.config.data_parallel.ranks << " of " << made.config.all_ranks()
             << "; " << made.trace.requests.size() << " requests";
}

}  // namespace kvsim::internal
