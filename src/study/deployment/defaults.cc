#include "study/deployment/defaults.h"

#include <algorithm>
#include <string>

#include "settings/rows.h"

namespace kvsim::internal {
namespace {

void SetProfileDefaults(Settings& settings, const EngineProfile& profile, std::string_view gpu,
                        Bytes gpu_memory) {
  if (profile.base) SetProfileDefaults(settings, *profile.base, gpu, gpu_memory);
  for (const ProfileDefault& row : profile.defaults) {
    const bool is_excepted = !row.except_gpu.empty() && gpu.starts_with(row.except_gpu);
    if (gpu_memory >= row.from_memory && !is_excepted) settings.SetDefault(row.setting, row.value);
  }
}

}  // namespace

EngineRelease ReleaseOf(const Settings& settings) {
  return FindEngineRelease(
      settings.Get(kSetting.engine),
      settings.Has(kSetting.engine_version) ? settings.Get(kSetting.engine_version) : "");
}

AdmissionEntry SetEngineDefaults(Settings& settings, std::string_view gpu,
                                 std::optional<Bytes> gpu_memory, const Policies& policies) {
  const EngineRelease release = ReleaseOf(settings);
  if (!release.version.empty()) settings.SetDefault(kSetting.engine_version, release.version);
  SetProfileDefaults(settings, *release.profile, gpu, gpu_memory.value_or(0));
  if (settings.Is(kSetting.performance_mode, "throughput")) {
    for (const char* name : {"max-num-batched-tokens", "max-num-seqs"}) {
      if (!settings.IsGiven(name))
        settings.SetDefault(name, std::to_string(2 * settings.Int(name)));
    }
  }
  if (settings.Is(kSetting.scheduling_policy, "priority"))
    settings.SetDefault(kSetting.victim, "priority");
  AdmissionEntry admission = policies.Admission(settings.Get(kSetting.admission));
  for (const auto& [name, value] : admission.defaults) settings.SetDefault(name, value);
  return admission;
}

Tokens BatchedTokensFor(const Settings& settings, Tokens max_model_len) {
  Tokens budget = settings.Get(kSetting.max_num_batched_tokens);
  if (settings.IsGiven(kSetting.max_num_batched_tokens)) return budget;
  if (!settings.Get(kSetting.enable_chunked_prefill)) budget = std::max(budget, max_model_len);
  return std::min(budget, settings.Get(kSetting.max_num_seqs) * max_model_len);
}

HoldingLimits LimitsAt(const Settings& settings, Tokens max_model_len) {
  const Tokens budget = BatchedTokensFor(settings, max_model_len);
  // Each further stage of a pipeline has a step of its own in flight.
  const Tokens in_stages = (settings.Get(kSetting.pipeline_parallel_size) - 1) * budget;
  const std::int64_t open_plans =
      settings.Get(kSetting.async_scheduling) ? settings.Get(kSetting.async_scheduling_depth) : 1;
  return {.max_model_len = max_model_len,
          .in_flight = open_plans * budget + in_stages,
          .prefix_caching = settings.Get(kSetting.enable_prefix_caching)};
}

void SetBatchDefaults(Settings& settings, Tokens max_model_len) {
  const Tokens budget = BatchedTokensFor(settings, max_model_len);
  settings.SetDefault(kSetting.max_num_batched_tokens, std::to_string(budget));
  settings.SetDefault(kSetting.max_num_seqs,
                      std::to_string(std::min(settings.Get(kSetting.max_num_seqs), budget)));
}

}  // namespace kvsim::internal
