#include "study/deployment/deployment.h"

#include <algorithm>
#include <utility>

#include "base/fail.h"
#include "kvsim/error.h"
#include "model/caches.h"
#include "model/gpu.h"
#include "model/paging/backend.h"
#include "model/paging/slots.h"
#include "settings/prefill.h"
#include "settings/rows.h"
#include "study/deployment/block_pool.h"
#include "study/deployment/defaults.h"
#include "study/deployment/family_rules.h"
#include "study/deployment/memory.h"
#include "study/deployment/recorded_plan.h"
#include "study/deployment/sglang_defaults.h"
#include "study/deployment/slot_pools.h"

namespace kvsim::internal {
namespace {

AdmissionEntry SetGpuAndEngineDefaults(Settings& settings, const Policies& policies) {
  if (settings.Is(kSetting.max_num_seqs, "auto")) settings.Unset(kSetting.max_num_seqs);
  std::string_view name;
  if (settings.Has(kSetting.gpu)) {
    const Gpu& gpu = FindGpu(settings.Get(kSetting.gpu));
    name = gpu.name;
    settings.SetDefault(kSetting.gpu_memory, gpu.memory());
  }
  return SetEngineDefaults(settings, name, settings.Find(kSetting.gpu_memory), policies);
}

void LeaveOutWhatReleaseLacks(Settings& settings, Deployment& deployment) {
  for (const std::string_view name : deployment.release.profile->lacks) {
    if (settings.ToText(name) == Settings().ToText(name)) continue;
    settings.Unset(name);
    deployment.warnings.push_back(absl::StrFormat("--%s is ignored: %s has no such setting", name,
                                                  deployment.release.Followed()));
  }
}

void RequireVllmBuildsModel(const Deployment& deployment) {
  constexpr ReleaseNumber kAfterOlderRules = {0, 35};
  const Layout& layout = deployment.layout;
  if (layout.traits.is_new_to_vllm && deployment.release.profile->since < kAfterOlderRules) {
    Fail("%s has caches that %s cannot build: give --engine-version 0.36", layout.name,
         deployment.release.Followed());
  }
}

void SetVllmModelDefaults(Settings& settings, Deployment& deployment) {
  ApplyFamilyRules(settings, deployment);
  const Layout& layout = deployment.layout;
  const PagingOptions& placement = deployment.placement;
  const Tokens block_size = placement.block_size;
  if (!layout.plan) deployment.block_multiple = BlockSizeMultiple(layout, placement);
  if (!settings.IsGiven(kSetting.block_size)) {
    const Tokens preferred = ChooseBackend(layout, placement).block_multiple;
    if (block_size % preferred != 0) settings.SetDefault(kSetting.block_size, preferred);
  }
  if (layout.traits.is_pooling) settings.SetDefault(kSetting.async_scheduling, "false");
  if (!placement.language_model_only) {
    settings.SetDefault(
        kSetting.max_num_batched_tokens,
        std::max(settings.Get(kSetting.max_num_batched_tokens), layout.traits.min_batched_tokens));
  }
  if (!AnyCache(layout, [](const LayerCache& cache) { return !IsState(cache); }) &&
      layout.weights) {
    settings.SetDefault(kSetting.enable_prefix_caching, "false");
  }
}

// Sizes that only the usual multiple rules out are left to those who study them. So are 1 to 8 in a
// server's command, which some platforms and earlier releases take.
void CheckBlockSize(const Settings& settings, Deployment& deployment) {
  constexpr Tokens kUsualMultiple = 16;
  const Tokens multiple = deployment.block_multiple;
  const Tokens asked = deployment.placement.block_size;
  if (deployment.paging.block_size % multiple == 0 || deployment.paging.token_bytes == 0) return;
  const std::string reason = absl::StrFormat(
      "vLLM would not start with --block-size %d: this model's attention back end takes multiples "
      "of %d",
      asked, multiple);
  const bool is_sure = multiple > kUsualMultiple || kUsualMultiple % asked != 0;
  if (settings.from_server() && is_sure) Fail("%s", reason);
  if (settings.from_server() || multiple > kUsualMultiple) deployment.warnings.push_back(reason);
}

void PageIntoBlocks(const Settings& settings, Deployment& deployment) {
  for (const std::string_view name :
       {kSetting.max_total_tokens.name, kSetting.max_mamba_cache_size.name}) {
    if (settings.Has(name)) Fail("--%s sizes a pool of SGLang's: add --engine sglang", name);
  }
  PagingOptions& placement = deployment.placement;
  if (!settings.Is(kSetting.engine, "vllm")) placement.attention_backend.clear();
  // The length limit takes its place, once that is known.
  if (!settings.Get(kSetting.enable_prefix_caching)) placement.state_block_size = 1;
  deployment.paging = PageLayout(deployment.layout, placement);
  CheckBlockSize(settings, deployment);
}

}  // namespace

Deployment PageModel(Settings& settings, const Policies& policies, ModelCache* models) {
  Layout model = models ? models->Of(settings) : ModelOf(settings);
  if (model.plan) FollowPlan(*model.plan, settings);
  Deployment deployment = {.layout = AsServed(std::move(model), settings),
                           .release = ReleaseOf(settings)};
  if (!deployment.release.caveat.empty()) deployment.warnings.push_back(deployment.release.caveat);
  LeaveOutWhatReleaseLacks(settings, deployment);
  deployment.admission = SetGpuAndEngineDefaults(settings, policies);
  deployment.placement = PlacementOf(settings);
  if (deployment.layout.plan) deployment.placement.attention_backend.clear();
  const bool is_radix = settings.Is(kSetting.cache_style, "radix");
  if (settings.Is(kSetting.engine, "sglang")) {
    SetSglangModelDefaults(settings, deployment.layout, deployment.placement);
  } else if (settings.Is(kSetting.engine, "vllm") && !is_radix) {
    RequireVllmBuildsModel(deployment);
    SetVllmModelDefaults(settings, deployment);
  }
  deployment.placement.block_size = settings.Get(kSetting.block_size);
  if (is_radix) {
    deployment.placement.attention_backend.clear();  // SGLang's has had its say, in the page size
    const SlotPaging paged = PageIntoSlots(deployment.layout, deployment.placement);
    deployment.paging = paged.paging;
    deployment.slot_pools = paged.pools;
  } else {
    PageIntoBlocks(settings, deployment);
  }
  deployment.placement.kv_cache_dtype =
      ChooseBackend(deployment.layout, deployment.placement).dtype;
  return deployment;
}

Deployment Deploy(Settings& settings, Tokens longest, const Policies& policies,
                  ModelCache* models) {
  Deployment deployment = PageModel(settings, policies, models);
  SizeMemory(settings, deployment);
  if (deployment.slot_pools) {
    SizeSlotPools(settings, deployment, longest);
  } else {
    SizeBlockPool(settings, deployment, longest);
  }
  return deployment;
}

std::optional<Side> DeployPrefillSide(const Settings& settings, Deployment& decode, Tokens longest,
                                      const Policies& policies, ModelCache* models) {
  const std::int64_t replicas = settings.Get(kSetting.prefill_replicas);
  if (replicas == 0) return std::nullopt;
  Side side = {.settings = PrefillSide(settings)};
  side.settings.Set(kSetting.replicas, replicas);
  try {
    side.deployment = Deploy(side.settings, longest, policies, models);
  } catch (const Error& error) {
    Fail("on the prefill side, %s", error.what());
  }
  std::vector<std::string>& warnings = decode.warnings;
  for (const std::string& warning : side.deployment.warnings) {
    if (std::ranges::count(warnings, warning) == 0)
      warnings.push_back("on the prefill side, " + warning);
  }
  // [compute_nixl_compatibility_hash]
  if (side.deployment.placement.kv_cache_dtype != decode.placement.kv_cache_dtype) {
    warnings.emplace_back(
        "the two sides differ in --kv-cache-dtype, and vLLM's NixlConnector refuses such a pair");
  }
  return side;
}

std::int64_t GpusOf(const Settings& settings) {
  return settings.Get(kSetting.replicas) * settings.Get(kSetting.data_parallel_size) *
         settings.Get(kSetting.tensor_parallel_size) *
         settings.Get(kSetting.pipeline_parallel_size);
}

std::optional<Tokens> TokenCapacity(const Deployment& deployment) {
  if (deployment.slot_pools) return deployment.slot_pools->full.slots;
  if (!deployment.blocks) return std::nullopt;
  if (const std::optional<LoggedShare> share = LoggedShareOf(deployment))
    return *deployment.blocks / share->blocks * share->tokens;
  const Tokens length = deployment.limits.max_model_len;
  const double requests =
      static_cast<double>(*deployment.blocks) /
      static_cast<double>(MostBlocksHeld(deployment.paging, length, deployment.limits));
  return static_cast<Tokens>(std::min(requests * static_cast<double>(length), 0x1p62));
}

}  // namespace kvsim::internal
