#include "study/run/configure.h"

#include <algorithm>

#include "settings/rows.h"
#include "study/deployment/step_time.h"
#include "study/run/configure_sglang.h"
#include "study/run/speculation.h"

namespace kvsim::internal {
namespace {

void ConfigureCache(const Settings& settings, CacheConfig& cache) {
  cache.prefix_caching = settings.Get(kSetting.enable_prefix_caching);
  cache.retention_interval = settings.Find(kSetting.prefix_cache_retention_interval);
  cache.style = settings.Is(kSetting.cache_style, "radix")      ? CacheStyle::kRadix
                : settings.Is(kSetting.cache_style, "computed") ? CacheStyle::kComputed
                                                                : CacheStyle::kPlanned;
  cache.eviction = settings.Get(kSetting.eviction);
}

void ConfigureScheduler(const Settings& settings, SchedulerConfig& scheduler) {
  scheduler.max_num_batched_tokens = settings.Get(kSetting.max_num_batched_tokens);
  scheduler.long_prefill_token_threshold = settings.Get(kSetting.long_prefill_token_threshold);
  scheduler.chunked_prefill = settings.Get(kSetting.enable_chunked_prefill);
  scheduler.async_scheduling = settings.Get(kSetting.async_scheduling);
  scheduler.async_scheduling_depth =
      static_cast<int>(settings.Get(kSetting.async_scheduling_depth));
  scheduler.cache_aware_window = settings.Get(kSetting.cache_aware_admission_window);
  scheduler.cache_aware_threshold = settings.Get(kSetting.cache_aware_admission_threshold);
  scheduler.ttft_target = settings.Get(kSetting.ttft_target);
  scheduler.batching =
      settings.Is(kSetting.batching, "mixed") ? Batching::kMixed : Batching::kPrefillFirst;
  scheduler.queue_order = settings.Get(kSetting.scheduling_policy);
  scheduler.admission = settings.Get(kSetting.admission);
  scheduler.victim = settings.Get(kSetting.victim);
  scheduler.watermark = settings.Get(kSetting.watermark);
  scheduler.reserve_full_isl = settings.Get(kSetting.scheduler_reserve_full_isl);
  scheduler.schedule_conservativeness = settings.Get(kSetting.schedule_conservativeness);
  scheduler.router_token_ratio = settings.Get(kSetting.router_token_ratio);
}

void ConfigureClients(const Settings& settings, ClientConfig& clients) {
  clients.max_concurrency = settings.Find(kSetting.max_concurrency);
  clients.ignore_arrival_times = clients.max_concurrency && !settings.Has(kSetting.request_rate);
  clients.timeout = settings.Find(kSetting.request_timeout);
  clients.max_tokens = settings.Find(kSetting.max_tokens);
  clients.exact_max_tokens = settings.Is(kSetting.max_tokens, "exact");
  clients.ignore_eos = settings.Get(kSetting.ignore_eos);
  clients.reuse_outputs = settings.Get(kSetting.reuse_outputs);
}

bool IsAllLatent(const Layout& layout) {
  return std::ranges::all_of(layout.layers, [](const Layer& layer) {
    return std::ranges::all_of(layer,
                               [](const LayerCache& cache) { return cache.v_head_dim == 0; });
  });
}

// vLLM keeps all GPUs' shares of a block together, in whole pages. Where tensor parallelism only
// repeats a latent cache, it keeps one copy.
HostTierConfig HostTierOf(const Settings& settings, const Deployment& deployment) {
  constexpr Bytes kPageBytes = 4096;
  const std::int64_t stages = settings.Get(kSetting.pipeline_parallel_size);
  const bool is_repeated = stages == 1 && IsAllLatent(deployment.layout);
  const std::int64_t copies =
      is_repeated ? 1 : stages * settings.Get(kSetting.tensor_parallel_size);
  const Bytes block_bytes = deployment.paging.block_bytes;
  const auto given = static_cast<Bytes>(settings.Get(kSetting.kv_offloading_size) * kGiB);
  return {.bytes = given / RoundUp(block_bytes * copies, kPageBytes) * block_bytes,
          .bytes_per_second = static_cast<double>(settings.Get(kSetting.kv_offloading_bandwidth))};
}

// vLLM's ranks of a dense model are independent. Those of a mixture of experts meet at each layer.
DataParallelConfig DataParallelOf(const Settings& settings, const Layout& layout) {
  const bool has_experts =
      layout.weights ? layout.weights->experts > 0 : settings.Get(kSetting.enable_expert_parallel);
  return {.ranks = static_cast<int>(settings.Get(kSetting.data_parallel_size)),
          .in_lockstep = has_experts};
}

}  // namespace

EngineConfig ConfigureEngine(const Settings& settings, const Deployment& deployment) {
  // Not one nested initialiser: if a later member throws, GCC 12 destroys an inner one twice.
  EngineConfig config;
  config.rules = deployment.placement.rules;
  config.cache.paging = deployment.paging;
  config.cache.blocks = deployment.blocks;
  config.scheduler.max_model_len = deployment.limits.max_model_len;
  config.scheduler.length_limited_by_pool = deployment.length_limited_by_pool;
  config.step_time = StepTimeOf(deployment, settings);
  ConfigureCache(settings, config.cache);
  ConfigureScheduler(settings, config.scheduler);
  config.scheduler.max_num_seqs = deployment.max_running;
  config.sglang.pools = deployment.slot_pools.value_or(SlotPools());
  ConfigureClients(settings, config.clients);
  ConfigureSpeculation(settings, config);
  config.data_parallel = DataParallelOf(settings, deployment.layout);
  config.host = HostTierOf(settings, deployment);
  if (config.cache.style == CacheStyle::kRadix) ConfigureSglang(settings, config);
  config.replicas = static_cast<int>(settings.Get(kSetting.replicas));
  config.router = settings.Get(kSetting.router);
  config.warmup = settings.Get(kSetting.warmup);
  config.fast_path = settings.Get(kSetting.fast_path);
  return config;
}

}  // namespace kvsim::internal
