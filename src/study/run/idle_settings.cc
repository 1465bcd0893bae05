#include "study/run/idle_settings.h"

#include <map>
#include <string_view>

#include "absl/strings/str_format.h"
#include "settings/prefill.h"
#include "settings/rows.h"
#include "settings/table.h"
#include "study/deployment/model.h"

namespace kvsim::internal {
namespace {

using IdleReasons = std::map<std::string_view, std::string_view>;  // by setting

// A result lists every setting, and a run that is given that list asks for nothing by its defaults.
bool DiffersFromDefault(const Settings& settings, std::string_view name) {
  if (!settings.IsGiven(name)) return false;
  const Settings defaults;
  return !defaults.Has(name) || defaults.ToText(name) != settings.ToText(name);
}

void AddIdleUnderEngine(const Settings& settings, const EngineConfig& config, IdleReasons& idle) {
  const bool is_sglang = settings.Is(kSetting.cache_style, "radix");
  for (const SettingArea& area : SettingAreas()) {
    for (const Setting& row : area.rows) {
      if (row.engine == RuleOf::kSglang && !is_sglang) idle[row] = "only --engine sglang has it";
      if (row.engine == RuleOf::kVllm && is_sglang)
        idle[row] = "SGLang's scheduler has no such rule";
    }
  }
  if (is_sglang && DraftTreeOf(settings).branches == 1) {
    idle[kSetting.speculative_num_steps] = "only a tree of drafts has a depth of its own";
    idle[kSetting.speculative_eagle_topk] = "only a draft model's drafts can branch";
  }
  if (is_sglang && !config.sglang.hicache) {
    idle[kSetting.hicache_ratio] = idle[kSetting.hicache_size] =
        idle[kSetting.hicache_write_policy] = "add --enable-hierarchical-cache";
  }
}

// Only under the engines' own policies, since a user's may read any setting.
void AddIdleUnderAdmission(std::string_view admission, IdleReasons& idle) {
  if (admission != "vllm" && admission != "sglang") return;
  idle[kSetting.ttft_target] = "add --admission shed-by-ttft";
  idle[kSetting.router_token_ratio] = "only --admission lightllm reads it";
  if (admission == "vllm") {
    idle[kSetting.schedule_conservativeness] = "only --admission sglang reads it";
  } else {
    idle[kSetting.watermark] = idle[kSetting.scheduler_reserve_full_isl] =
        "only --admission vllm reads it";
  }
}

IdleReasons IdleOn(const Settings& settings, const EngineConfig& config) {
  IdleReasons idle;
  AddIdleUnderEngine(settings, config, idle);
  AddIdleUnderAdmission(config.scheduler.admission, idle);
  if (config.cache.speculation.drafts == 0)
    idle[kSetting.acceptance_length] = "add --speculative-method and --num-speculative-tokens";
  if (config.host.bytes == 0) idle[kSetting.kv_offloading_bandwidth] = "there is no CPU tier";
  if (!settings.Get(kSetting.enable_lora))
    idle[kSetting.max_loras] = idle[kSetting.max_lora_rank] = "add --enable-lora";
  if (!settings.Has(kSetting.observed)) idle[kSetting.observed_start] = "add --observed";
  return idle;
}

}  // namespace

std::vector<std::string> IdleSettingWarnings(const Sides& sides) {
  const Settings& settings = sides.main.settings;
  std::vector<std::string> warnings;
  IdleReasons idle = IdleOn(settings, sides.config);
  if (sides.prefill) {
    const IdleReasons on_prefill = IdleOn(sides.prefill->settings, *sides.config.prefill);
    std::erase_if(idle, [&](const auto& entry) { return !on_prefill.contains(entry.first); });
  } else {
    idle[kSetting.kv_transfer_bandwidth] = "add --prefill-replicas";
    if (HasPrefillSettings(settings))
      warnings.emplace_back("the prefill.* settings have no effect without --prefill-replicas");
  }
  for (const auto& [name, reason] : idle) {
    if (DiffersFromDefault(settings, name))
      warnings.push_back(absl::StrFormat("--%s is ignored: %s", name, reason));
  }
  return warnings;
}

}  // namespace kvsim::internal
