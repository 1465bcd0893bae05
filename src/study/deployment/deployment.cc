#include "study/deployment/deployment.h"

#include <algorithm>
#include <bit>
#include <ranges>

#include "base/fail.h"
#include "base/quantity.h"
#include "model/footprint.h"
#include "model/gpu.h"
#include "settings/rows.h"
#include "study/deployment/defaults.h"

namespace kvsim::internal {
namespace {

constexpr Tokens kLongestSequence = 2 * kMaxTokens;

void DefaultTo(Settings& settings, std::string_view name, std::int64_t value) {
  settings.SetDefault(name, std::to_string(value));
}

// For a size so small that its unit was probably left out; else "".
std::string UnitHint(const Settings& settings, std::string_view name) {
  const Bytes bytes = settings.OptionalInt(name).value_or(0);
  if (bytes == 0 || bytes >= 1024) return "";
  return absl::StrFormat("--%s %d is in bytes; for GiB write %dGiB", name, bytes, bytes);
}

// The same, to end an error with.
std::string AndUnitHint(const Settings& settings, std::string_view name) {
  const std::string hint = UnitHint(settings, name);
  return hint.empty() ? "" : ". " + hint;
}

AdmissionEntry SetGpuAndEngineDefaults(Settings& settings, const Policies& policies) {
  std::string_view name;
  if (settings.Has(kSetting.gpu)) {
    const Gpu& gpu = FindGpu(settings.Get(kSetting.gpu));
    name = gpu.name;
    DefaultTo(settings, "gpu-memory", gpu.memory());
  }
  return SetEngineDefaults(settings, name, settings.Find(kSetting.gpu_memory), policies);
}

void ApplyQuantization(const Settings& settings, Weights& weights) {
  const std::string& method = settings.Get(kSetting.quantization);
  if (const std::optional<Weights> loaded = QuantizeWeights(weights, method)) {
    weights = *loaded;
  } else if (!settings.IsGiven(kSetting.weights)) {
    Fail(
        "this model's weights are 16-bit, and their size under --quantization %.40s is not known: "
        "give --weights, or the quantised checkpoint's config.json to --model",
        method);
  }
}

void SetWeightsAndOverhead(Settings& settings, Deployment& deployment) {
  if (deployment.layout.weights) {
    if (settings.Has(kSetting.quantization))
      ApplyQuantization(settings, *deployment.layout.weights);
    DefaultTo(settings, "weights", WeightsPerGpu(deployment.layout, deployment.placement));
  }
  DefaultTo(settings, "overhead",
            EstimateOverhead(deployment.layout, deployment.placement,
                             settings.Get(kSetting.max_num_batched_tokens),
                             settings.Get(kSetting.max_num_seqs)));
  deployment.weights = settings.Find(kSetting.weights);
  deployment.overhead = settings.Get(kSetting.overhead);
  for (const char* name : {"weights", "overhead"}) {
    const std::string hint = UnitHint(settings, name);
    if (!hint.empty()) deployment.warnings.push_back(hint);
  }
}

Bytes MemoryLeft(const Settings& settings, const Deployment& deployment) {
  if (!deployment.weights) {
    Fail(
        "the pool is what the weights leave of the GPU, and this model's are not known: give "
        "--weights, or the pool itself with --kv-cache-memory-bytes");
  }
  const double usable = static_cast<double>(settings.Get(kSetting.gpu_memory)) *
                        settings.Get(kSetting.gpu_memory_utilization);
  const Bytes left = static_cast<Bytes>(usable) - *deployment.weights - deployment.overhead;
  if (left <= 0) {
    Fail(
        "%s of weights and %s of overhead leave nothing of the %s usable on each GPU: raise "
        "--tensor-parallel-size or --gpu-memory-utilization, or take a larger GPU%s",
        FormatBytes(*deployment.weights), FormatBytes(deployment.overhead), FormatBytes(usable),
        AndUnitHint(settings, "gpu-memory"));
  }
  return left;
}

std::optional<Bytes> PoolBytes(const Settings& settings, const Deployment& deployment) {
  if (const std::optional<Blocks> blocks = settings.Find(kSetting.num_gpu_blocks_override)) {
    const Blocks most = kMaxPoolBytes / deployment.paging.block_bytes;
    if (*blocks > most) {
      Fail("--num-gpu-blocks-override must be at most %s for this model, which is 64 PiB",
           FormatCount(most));
    }
    return *blocks * deployment.paging.block_bytes;
  }
  if (settings.Has(kSetting.kv_cache_memory_bytes))
    return settings.Get(kSetting.kv_cache_memory_bytes);
  if (settings.Has(kSetting.gpu_memory)) return MemoryLeft(settings, deployment);
  return std::nullopt;
}

HoldingLimits LimitsAt(const Settings& settings, Tokens max_model_len) {
  return {.max_model_len = max_model_len,
          .in_flight = HoldingLimits::InFlight(BatchedTokensFor(settings, max_model_len),
                                               settings.Get(kSetting.async_scheduling)),
          .prefix_caching = settings.Get(kSetting.enable_prefix_caching)};
}

// With the block that is never used.
Blocks BlocksToStart(const Settings& settings, const Paging& paging, Tokens max_model_len) {
  return MostBlocksHeld(paging, max_model_len, LimitsAt(settings, max_model_len)) + 1;
}

// The largest --max-model-len, up to `wanted`, with which vLLM starts; 0 if there is none.
Tokens LengthHeld(const Settings& settings, const Paging& paging, std::optional<Blocks> blocks,
                  Tokens wanted) {
  const auto holds = [&](Tokens length) {
    return BlocksToStart(settings, paging, length) <= blocks.value_or(kNever);
  };
  if (holds(wanted)) return wanted;
  return *std::ranges::partition_point(std::views::iota(Tokens{1}, wanted + 1), holds) - 1;
}

[[noreturn]] void RefuseSmallPool(const Settings& settings, const Deployment& deployment,
                                  Tokens length, Tokens held) {
  const Blocks needed = BlocksToStart(settings, deployment.paging, length);
  Fail(
      "the pool has %s, but one request of %s needs %s (%s), with one that is never used: "
      "enlarge the pool%s%s",
      FormatCount(deployment.blocks.value_or(0), "block"), FormatCount(length, "token"),
      FormatCount(needed),
      FormatBytes(static_cast<double>(needed) * static_cast<double>(deployment.paging.block_bytes)),
      held > 0 ? absl::StrFormat(", or lower --max-model-len to %d", held) : "",
      AndUnitHint(settings, "kv-cache-memory-bytes"));
}

Tokens CheckedLength(const Settings& settings, Deployment& deployment) {
  const Tokens length = settings.Get(kSetting.max_model_len);
  const Tokens held = LengthHeld(settings, deployment.paging, deployment.blocks, length);
  if (held < length) RefuseSmallPool(settings, deployment, length, held);
  if (const auto limit = deployment.layout.max_model_len; limit && length > *limit) {
    deployment.warnings.push_back(absl::StrFormat(
        "--max-model-len %d is past the model's own limit of %s; vLLM starts with it only if the "
        "model's RoPE scaling is extended",
        length, FormatCount(*limit, "token")));
  }
  return length;
}

// With the block that is never used.
std::optional<Blocks> BlocksForOneRequest(const Deployment& deployment) {
  const Blocks blocks = deployment.blocks.value_or(0);
  if (!deployment.admission.reserves_limit || blocks == 0) return deployment.blocks;
  return static_cast<Blocks>(std::bit_floor(static_cast<std::uint64_t>(blocks - 1))) + 1;
}

Tokens DefaultLength(const Settings& settings, Deployment& deployment, Tokens longest) {
  const std::optional<Tokens> limit = deployment.layout.max_model_len;
  const Tokens wanted = limit.value_or(kLongestSequence);
  const Tokens held =
      LengthHeld(settings, deployment.paging, BlocksForOneRequest(deployment), wanted);
  if (held == 0) RefuseSmallPool(settings, deployment, 1, 0);
  if (held == wanted) return limit.value_or(std::clamp<Tokens>(longest, 1, kLongestSequence));
  deployment.length_limited_by_pool = true;
  if (limit || held < longest) {
    deployment.warnings.push_back(absl::StrFormat(
        "--max-model-len is %s, the most that the pool holds; %s is %s", FormatCount(held),
        limit ? "the model's limit" : "the longest request", FormatCount(limit.value_or(longest))));
  }
  return held;
}

void SetLength(Settings& settings, Deployment& deployment, Tokens longest) {
  if (settings.Is(kSetting.max_model_len, "auto") || settings.Is(kSetting.max_model_len, "-1")) {
    settings.Unset(kSetting.max_model_len);
  }
  const Tokens length = settings.IsGiven(kSetting.max_model_len)
                            ? CheckedLength(settings, deployment)
                            : DefaultLength(settings, deployment, longest);
  if (BlocksToStart(settings, deployment.paging, length) >
      kMaxPoolBytes / deployment.paging.block_bytes) {
    Fail("one request of %s would take over 64 PiB: lower --max-model-len",
         FormatCount(length, "token"));
  }
  deployment.limits = LimitsAt(settings, length);
  DefaultTo(settings, "max-model-len", length);
  SetBatchDefaults(settings, length);
}

}  // namespace

Layout ModelOf(const Settings& settings) {
  for (const std::string_view name : kUniformModelSettings) {
    if (settings.Has(kSetting.model) && settings.Has(name)) {
      Fail("--%s describes a uniform model, in place of --model: give one or the other", name);
    }
  }
  if (settings.Has(kSetting.model)) return LoadLayout(settings.Get(kSetting.model));
  if (!settings.Has(kSetting.layers) || !settings.Has(kSetting.kv_heads) ||
      !settings.Has(kSetting.head_dim)) {
    Fail(
        "name a model: --model with a config.json or a name such as llama-3.1-8b, or all of "
        "--layers, --kv-heads and --head-dim");
  }
  return UniformLayout(settings.Get(kSetting.layers), settings.Get(kSetting.kv_heads),
                       settings.Get(kSetting.head_dim), settings.Find(kSetting.sliding_window));
}

PagingOptions PlacementOf(const Settings& settings) {
  return {.block_size = settings.Get(kSetting.block_size),
          .kv_cache_dtype = settings.Get(kSetting.kv_cache_dtype),
          .tensor_parallel_size = static_cast<int>(settings.Get(kSetting.tensor_parallel_size)),
          .pipeline_parallel_size = static_cast<int>(settings.Get(kSetting.pipeline_parallel_size)),
          .hybrid_manager = !settings.Get(kSetting.disable_hybrid_kv_cache_manager),
          .speculative_tokens = settings.Get(kSetting.num_speculative_tokens),
          .draft_model = settings.Has(kSetting.speculative_method) &&
                         !settings.Is(kSetting.speculative_method, "ngram"),
          .rules = ReleaseOf(settings).profile->rules};
}

Deployment Deploy(Settings& settings, Tokens longest, const Policies& policies) {
  Deployment deployment = {.layout = ModelOf(settings), .release = ReleaseOf(settings)};
  if (!deployment.release.caveat.empty()) deployment.warnings.push_back(deployment.release.caveat);
  deployment.admission = SetGpuAndEngineDefaults(settings, policies);
  deployment.placement = PlacementOf(settings);  // after the profile, which may set the block size
  deployment.paging = PageLayout(deployment.layout, deployment.placement);
  SetWeightsAndOverhead(settings, deployment);
  deployment.pool_bytes = PoolBytes(settings, deployment);
  if (deployment.pool_bytes) {
    deployment.blocks = *deployment.pool_bytes / deployment.paging.block_bytes;
  } else if (settings.Get(kSetting.gpu_memory_utilization) !=
             Settings().Get(kSetting.gpu_memory_utilization)) {
    deployment.warnings.emplace_back(
        "--gpu-memory-utilization has no effect, and the pool is unbounded: name the GPU with "
        "--gpu");
  }
  SetLength(settings, deployment, longest);
  // This changes no block's bytes and no request's count of blocks, so the length still stands.
  if (!deployment.limits.prefix_caching) {
    deployment.placement.state_block_size = deployment.limits.max_model_len;
    deployment.paging = PageLayout(deployment.layout, deployment.placement);
  }
  return deployment;
}

}  // namespace kvsim::internal
