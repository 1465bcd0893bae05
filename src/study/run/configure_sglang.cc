#include "study/run/configure_sglang.h"

#include <optional>

#include "cache/radix/hicache.h"
#include "settings/rows.h"
#include "study/deployment/model.h"

namespace kvsim::internal {
namespace {

std::optional<HiCacheConfig> HiCacheConfigOf(const Settings& settings) {
  constexpr Bytes kGigabyte = 1'000'000'000;
  const double offloading_gib = settings.Get(kSetting.kv_offloading_size);
  if (!settings.Get(kSetting.enable_hierarchical_cache) && offloading_gib == 0) return std::nullopt;
  HiCacheConfig config = {.ratio = settings.Get(kSetting.hicache_ratio)};
  if (const std::int64_t size = settings.Get(kSetting.hicache_size); size > 0) {
    config.bytes = size * kGigabyte;
  } else if (offloading_gib > 0) {
    // vLLM's setting is for all the GPUs of a rank together.
    const std::int64_t gpus =
        settings.Get(kSetting.tensor_parallel_size) * settings.Get(kSetting.pipeline_parallel_size);
    config.bytes = static_cast<Bytes>(offloading_gib * kGiB) / gpus;
  }
  if (settings.Is(kSetting.hicache_write_policy, "write_back")) {
    config.write_policy = HiCacheWritePolicy::kWriteBack;
  } else if (settings.Is(kSetting.hicache_write_policy, "write_through_selective")) {
    config.write_policy = HiCacheWritePolicy::kWriteThroughSelective;
  }
  return config;
}

}  // namespace

void ConfigureSglang(const Settings& settings, EngineConfig& config) {
  SglangConfig& sglang = config.sglang;
  sglang.max_prefill_tokens = settings.Get(kSetting.max_prefill_tokens);
  sglang.prefill_max_requests = settings.Find(kSetting.prefill_max_requests);
  sglang.max_queued_requests = settings.Find(kSetting.max_queued_requests);
  sglang.prefill_decode_interval = settings.Get(kSetting.prefill_decode_interval);
  sglang.state_track_interval = settings.Get(kSetting.mamba_track_interval);
  sglang.checkpoints_every_chunk = settings.Get(kSetting.hybrid_cache_checkpoints_level) == 3;
  if (settings.Get(kSetting.enable_priority_scheduling)) {
    sglang.priority = {settings.Get(kSetting.schedule_low_priority_values_first),
                       settings.Get(kSetting.priority_scheduling_preemption_threshold)};
    if (settings.Get(kSetting.disable_priority_preemption))
      sglang.priority->preemption_threshold.reset();
  }
  sglang.draft_tree = DraftTreeOf(settings);
  sglang.hicache = HiCacheConfigOf(settings);
  config.host.bytes = sglang.hicache ? HostBytes(sglang.pools, *sglang.hicache).value() : 0;
}

}  // namespace kvsim::internal
