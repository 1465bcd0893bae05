#include "study/deployment/family_rules.h"

#include <ranges>
#include <string>

#include "base/fail.h"
#include "model/caches.h"
#include "model/paging/backend.h"
#include "model/paging/states.h"
#include "settings/rows.h"

namespace kvsim::internal {
namespace {

void Overrule(const Setting& row, const std::string& value, Settings& settings,
              Deployment& deployment) {
  if (!settings.IsGiven(row)) {
    settings.SetDefault(row.name, value);
  } else if (settings.ToText(row.name) != value) {
    settings.Set(row.name, value);
    deployment.warnings.push_back(absl::StrFormat("vLLM sets --%s to %s for %s, whatever is given",
                                                  row.name, value, deployment.layout.name));
  }
}

void BuildWithoutRemoteCode(Deployment& deployment) {
  Layout& layout = deployment.layout;
  const std::string fault = absl::StrFormat(
      "without --trust-remote-code, vLLM builds %s with state layers that do not fit its weights: "
      "add that flag",
      layout.name);
  if (layout.traits.local_head_divisor == 0) Fail("%s", fault);
  if (layout.traits.local_head_divisor > 1) deployment.warnings.push_back(fault);
  for (LayerCache& cache : layout.layers | std::views::join) {
    if (IsState(cache)) NarrowStateHeads(layout.traits.local_head_divisor, cache);
  }
}

void UseItsOnlyBackend(Deployment& deployment) {
  const std::string& needed = deployment.layout.traits.attention_backend;
  if (ChooseBackend(deployment.layout, deployment.placement).name != needed) {
    deployment.warnings.push_back(
        absl::StrFormat("vLLM starts %s only with --attention-backend %s, which is assumed",
                        deployment.layout.name, needed));
  }
  deployment.placement.attention_backend = needed;
}

// A prompt that cannot be cut can be cached only where its states are saved on the way, by
// FlashInfer's kernel.
void TakeWholePrompts(Settings& settings, Deployment& deployment) {
  const Layout& layout = deployment.layout;
  Overrule(kSetting.enable_chunked_prefill, "false", settings, deployment);
  if (settings.IsGiven(kSetting.long_prefill_token_threshold)) {
    Overrule(kSetting.long_prefill_token_threshold, "0", settings, deployment);
  }
  const Tokens usual = layout.traits.default_model_len > 0 ? layout.traits.default_model_len
                                                           : layout.max_model_len.value_or(0);
  const Tokens length = settings.Find(kSetting.max_model_len).value_or(usual);
  if (settings.IsGiven(kSetting.max_num_batched_tokens) &&
      settings.Get(kSetting.max_num_batched_tokens) < length) {
    Overrule(kSetting.max_num_batched_tokens, std::to_string(length), settings, deployment);
  }
  const LayerCache* state = FindCache(layout, IsState);
  if (state && !CheckpointOf(*state, deployment.placement).on_blocks_only) {
    Overrule(kSetting.enable_prefix_caching, "false", settings, deployment);
  }
}

void LimitLengthToMtp(Settings& settings, Deployment& deployment) {
  const Tokens limit = deployment.layout.traits.mtp_model_len;
  if (limit == 0 || !deployment.placement.rules.mtp_limits_length) return;
  if (const std::optional<Tokens> given = settings.Find(kSetting.max_model_len); given > limit) {
    Overrule(kSetting.max_model_len, std::to_string(limit), settings, deployment);
  }
  deployment.layout.max_model_len = limit;
}

}  // namespace

void ApplyFamilyRules(Settings& settings, Deployment& deployment) {
  const Layout& layout = deployment.layout;
  const ServingTraits& traits = layout.traits;
  std::string& dtype = deployment.placement.kv_cache_dtype;
  if (traits.ignores_cache_dtype && dtype != "auto") {
    deployment.warnings.push_back(
        absl::StrFormat("vLLM's code for %s passes over --kv-cache-dtype %s", layout.name, dtype));
    dtype = "auto";
  }
  if (traits.needs_remote_code && settings.from_server() &&
      !settings.Get(kSetting.trust_remote_code)) {
    BuildWithoutRemoteCode(deployment);
  }
  if (!traits.attention_backend.empty()) UseItsOnlyBackend(deployment);
  if (settings.Is(kSetting.speculative_method, "mtp") && deployment.placement.draft_model)
    LimitLengthToMtp(settings, deployment);
  if (traits.whole_prompts) TakeWholePrompts(settings, deployment);
  if (traits.no_prefix_caching) {
    Overrule(kSetting.enable_prefix_caching, "false", settings, deployment);
  }
}

}  // namespace kvsim::internal
