#include "study/run/configure.h"

#include <algorithm>

#include "settings/rows.h"
#include "study/deployment/step_time.h"
#include "study/run/configure_sglang.h"
#include "study/run/speculation.h"

namespace kvsim::internal {
namespace {

void ConfigureCache(const Settings& settings, CacheConfig& cache) {
  cache.prefix_caching = settings.Bool("enable-prefix-caching");
  cache.retention_interval = settings.OptionalInt("prefix-cache-retention-interval");
  cache.style = settings.Is("cache-style", "radix")      ? CacheStyle::kRadix
                : settings.Is("cache-style", "computed") ? CacheStyle::kComputed
                                                         : CacheStyle::kPlanned;
  cache.eviction = settings.Text("eviction");
}

void ConfigureScheduler(const Settings& settings, SchedulerConfig& scheduler) {
  scheduler.max_num_batched_tokens = settings.Int("max-num-batched-tokens");
  scheduler.max_num_seqs = settings.Int("max-num-seqs");
  scheduler.long_prefill_token_threshold = settings.Int("long-prefill-token-threshold");
  scheduler.chunked_prefill = settings.Bool("enable-chunked-prefill");
  scheduler.async_scheduling = settings.Bool("async-scheduling");
  scheduler.async_scheduling_depth =
      static_cast<int>(settings.Get(kSetting.async_scheduling_depth));
  scheduler.cache_aware_window = settings.Get(kSetting.cache_aware_admission_window);
  scheduler.cache_aware_threshold = settings.Get(kSetting.cache_aware_admission_threshold);
  scheduler.ttft_target = settings.Get(kSetting.ttft_target);
  scheduler.batching =
      settings.Is("batching", "mixed") ? Batching::kMixed : Batching::kPrefillFirst;
  scheduler.queue_order = settings.Text("scheduling-policy");
  scheduler.admission = settings.Text("admission");
  scheduler.victim = settings.Text("victim");
  scheduler.watermark = settings.Real("watermark");
  scheduler.reserve_full_isl = settings.Bool("scheduler-reserve-full-isl");
  scheduler.schedule_conservativeness = settings.Real("schedule-conservativeness");
  scheduler.router_token_ratio = settings.Real("router-token-ratio");
}

void ConfigureClients(const Settings& settings, ClientConfig& clients) {
  clients.max_concurrency = settings.OptionalInt("max-concurrency");
  clients.ignore_arrival_times = clients.max_concurrency && !settings.Has("request-rate");
  clients.timeout = settings.OptionalInt("request-timeout");
  clients.max_tokens = settings.OptionalInt("max-tokens");
  clients.exact_max_tokens = settings.Is("max-tokens", "exact");
  clients.ignore_eos = settings.Bool("ignore-eos");
  clients.reuse_outputs = settings.Bool("reuse-outputs");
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
  const std::int64_t stages = settings.Int("pipeline-parallel-size");
  const bool is_repeated = stages == 1 && IsAllLatent(deployment.layout);
  const std::int64_t copies = is_repeated ? 1 : stages * settings.Int("tensor-parallel-size");
  const Bytes block_bytes = deployment.paging.block_bytes;
  const auto given = static_cast<Bytes>(settings.Real("kv-offloading-size") * kGiB);
  return {.bytes = given / RoundUp(block_bytes * copies, kPageBytes) * block_bytes,
          .bytes_per_second = static_cast<double>(settings.Int("kv-offloading-bandwidth"))};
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
  config.replicas = static_cast<int>(settings.Int("replicas"));
  config.router = settings.Text("router");
  config.warmup = settings.Int("warmup");
  config.fast_path = settings.Bool("fast-path");
  return config;
}

}  // namespace kvsim::internal
