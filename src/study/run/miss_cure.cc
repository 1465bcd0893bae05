#include "study/run/miss_cure.h"

#include <algorithm>
#include <string>
#include <utility>

#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "settings/rows.h"

namespace kvsim::internal {
namespace {

constexpr double kLeastMissRateToCure = 0.005;

std::optional<MissCure> CureOtherReplica(const EngineConfig& config) {
  // That router already puts prefixes before load, and none has a say among one replica's ranks.
  if (config.router == "sglang" || config.replicas == 1) return std::nullopt;
  return MissCure{.setting = "router", .advice = "route by prefix, with --router sglang"};
}

std::optional<MissCure> CureBlockRounding(const RunSummary& summary) {
  constexpr Tokens kSmallestUsualBlock = 16;
  const Tokens used = summary.pool.block_size;
  // A state's page sets the size of a block, whatever was asked for.
  const bool is_forced = used > summary.settings.Find(kSetting.block_size).value_or(0);
  if (used <= kSmallestUsualBlock || is_forced || summary.model.state_bytes > 0)
    return std::nullopt;
  return MissCure{.setting = "block-size",
                  .advice = absl::StrFormat("use a --block-size below %d", used)};
}

std::optional<MissCure> CureNotReady(const RunSummary& summary, const EngineConfig& config) {
  if (summary.settings.Is(kSetting.engine, "sglang") && config.scheduler.queue_order != "lpm") {
    return MissCure{
        .setting = "scheduling-policy",
        .advice = "let one request compute a prefix first, with --scheduling-policy lpm"};
  }
  if (config.scheduler.long_prefill_token_threshold == 0) return std::nullopt;
  return MissCure{
      .setting = "long-prefill-token-threshold",
      .advice = "finish one prompt before the next, with --long-prefill-token-threshold 0"};
}

std::optional<MissCure> CureNotRetained(const RunSummary& summary, const EngineConfig& config) {
  if (!config.cache.prefix_caching) {
    return MissCure{.setting = "enable-prefix-caching", .advice = "use --enable-prefix-caching"};
  }
  if (summary.settings.Is(kSetting.engine, "sglang")) {
    if (summary.model.state_bytes == 0) return std::nullopt;
    return MissCure{.setting = "mamba-track-interval",
                    .advice = "keep more states, with a lower --mamba-track-interval"};
  }
  if (!config.cache.retention_interval) return std::nullopt;
  return MissCure{
      .setting = "prefix-cache-retention-interval",
      .advice = "keep more windows and states, with --prefix-cache-retention-interval None"};
}

MissCure CureEvicted(const RunSummary& summary) {
  const std::string tier =
      summary.settings.Is(kSetting.engine, "sglang") ? "hicache-size" : "kv-offloading-size";
  const bool has_tier = summary.offload.capacity_bytes > 0;
  return {.setting = tier,
          .advice = absl::StrFormat(
              "%s --%s%s, or enlarge the pool; kvsim curve gives the size",
              has_tier ? "raise" : "offload to CPU memory with", tier,
              !has_tier && tier == "hicache-size" ? " and --enable-hierarchical-cache" : "")};
}

}  // namespace

std::optional<MissCure> LargestCurableMiss(const RunResult& run, const RunSummary& summary) {
  if (!summary.prefix.miss_rates) return std::nullopt;
  const EngineConfig& config = run.config.SideOf(0);  // where prompts are computed
  Misses<std::optional<MissCure>> cures;
  cures[kOtherReplica] = CureOtherReplica(config);
  cures[kBlockRounding] = CureBlockRounding(summary);
  cures[kNotReady] = CureNotReady(summary, config);
  cures[kNotRetained] = CureNotRetained(summary, config);
  cures[kEvicted] = CureEvicted(summary);

  std::optional<MissCure> largest;
  for (std::size_t cause = 0; cause < kMissCauses; ++cause) {
    const double rate = (*summary.prefix.miss_rates)[cause];
    // With no cache at all, only having one can help.
    const bool applies = config.cache.prefix_caching || cause == kNotRetained;
    std::optional<MissCure>& cure = cures[cause];
    if (!cure || !applies || rate < (largest ? largest->miss_rate : kLeastMissRateToCure)) continue;
    cure->cause = kMissCauseNames[cause];
    cure->miss_rate = rate;
    largest = cure;
  }
  // The prefill side's own value would win over the plain flag.
  if (largest && run.config.prefill && summary.settings.IsGiven("prefill." + largest->setting)) {
    const std::string plain = std::exchange(largest->setting, "prefill." + largest->setting);
    largest->advice =
        absl::StrReplaceAll(largest->advice, {{"--" + plain, "--" + largest->setting}});
  }
  return largest;
}

}  // namespace kvsim::internal
