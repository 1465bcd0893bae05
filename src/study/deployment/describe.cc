#include <algorithm>
#include <utility>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "base/quantity.h"
#include "model/cache_dtype.h"
#include "model/caches.h"
#include "model/footprint.h"
#include "model/paging/states.h"
#include "settings/rows.h"
#include "study/deployment/deployment.h"
#include "study/deployment/memory.h"

namespace kvsim::internal {
namespace {

// "sliding 128 (8 KV heads x 64)"
std::string ShapeOf(const LayerCache& cache, PagingOptions placement) {
  std::string text = RetentionName(cache.retention);
  placement.tensor_parallel_size = 1;
  if (IsState(cache)) return text + " (" + FormatBytes(StateBytesPerGpu(cache, placement)) + ")";
  if (cache.window > 0) text.append(" ").append(FormatCount(cache.window));
  if (cache.output_window > 0) text += " prompt + " + FormatCount(cache.output_window);
  if (cache.head_dim == 0) return absl::StrFormat("%s (index %d)", text, cache.index_dim);
  text +=
      cache.v_head_dim == 0
          ? absl::StrFormat(" (latent %d", cache.kv_heads * cache.head_dim)
          : absl::StrFormat(" (%s x %d", FormatCount(cache.kv_heads, "KV head"), cache.head_dim);
  if (cache.v_head_dim > 0 && cache.v_head_dim != cache.head_dim) {
    text += absl::StrFormat(", V %d", cache.v_head_dim);
  }
  if (cache.tokens_per_row > 1) text += absl::StrFormat(" per %d tokens", cache.tokens_per_row);
  if (cache.index_dim > 0) text += absl::StrFormat(", index %d", cache.index_dim);
  return text + ")";
}

// Each distinct cache and how many there are, in order of the first.
std::vector<std::pair<LayerCache, int>> CountCaches(const Layout& layout) {
  std::vector<std::pair<LayerCache, int>> counts;
  for (const Layer& layer : layout.layers) {
    for (const LayerCache& cache : layer) {
      if (cache.is_buffer()) continue;
      auto found = std::ranges::find(counts, cache, &std::pair<LayerCache, int>::first);
      if (found == counts.end()) found = counts.emplace(found, cache, 0);
      ++found->second;
    }
  }
  return counts;
}

std::vector<std::string> NotesOn(const Deployment& deployment) {
  const Layout& layout = deployment.layout;
  std::vector<std::string> notes = layout.notes;
  if (deployment.placement.pipeline_parallel_size > 1) {
    notes.emplace_back(
        "the pipeline is scheduled as one batch, on a GPU with the largest stage's cache and the "
        "heaviest stage's weights");
  }
  if (deployment.slot_pools && AnyCache(layout, &LayerCache::is_buffer)) {
    notes.emplace_back(
        "left out: the buffers of compressors and convolutions beside SGLang's pools");
  }
  if (!layout.plan && !layout.kv_cache_dtype.empty() &&
      layout.kv_cache_dtype == deployment.placement.kv_cache_dtype) {
    notes.push_back(absl::StrFormat(
        "the checkpoint asks for a cache in %s, as vLLM reads it; --kv-cache-dtype overrides that",
        layout.kv_cache_dtype));
  }
  return notes;
}

// "; TP 4 x PP 1 x DP 2", or nothing on one GPU.
std::string ParallelismOf(const PagingOptions& placement) {
  if (placement.tensor_parallel_size * placement.pipeline_parallel_size *
          placement.data_parallel_size ==
      1) {
    return "";
  }
  std::string text = absl::StrFormat("; TP %d x PP %d", placement.tensor_parallel_size,
                                     placement.pipeline_parallel_size);
  if (placement.data_parallel_size > 1)
    text += absl::StrFormat(" x DP %d", placement.data_parallel_size);
  if (placement.context_parallel_size > 1)
    text += absl::StrFormat(", DCP %d", placement.context_parallel_size);
  return text;
}

// "10,000 tokens, 8,000 of windows, 216 states, in pages of 1"
std::string SlotsOf(const SlotPools& pools) {
  std::string text = FormatCount(pools.full.slots.value_or(0), "token");
  if (pools.window.exists())
    text += ", " + FormatCount(pools.window.slots.value_or(0)) + " of windows";
  if (pools.state.exists()) text += ", " + FormatCount(pools.state.slots.value_or(0), "state");
  return text + ", in pages of " + FormatCount(pools.page_size);
}

// By value, so that a run repeated from its `settings` is described alike.
std::optional<std::string> WeightsSource(const Deployment& deployment) {
  if (!deployment.weights) return std::nullopt;
  if (!deployment.layout.weights ||
      deployment.weights != WeightsPerGpu(deployment.layout, deployment.placement)) {
    return "given";
  }
  return deployment.layout.weights->estimated ? "estimate" : "checkpoint";
}

std::string PoolOrigin(const Deployment& deployment, const Settings& settings) {
  if (IsPoolGiven(settings) || !settings.Has(kSetting.gpu_memory)) return "";
  return absl::StrFormat("; %s x %.3g less %s of %sweights and %s of overhead",
                         FormatBytes(settings.Get(kSetting.gpu_memory)),
                         settings.Get(kSetting.gpu_memory_utilization),
                         FormatBytes(deployment.weights.value_or(0)),
                         WeightsSource(deployment) == "estimate" ? "estimated " : "",
                         FormatBytes(deployment.overhead));
}

}  // namespace

ModelSummary DescribeModel(const Deployment& deployment) {
  const Layout& layout = deployment.layout;
  const PagingOptions& placement = deployment.placement;
  const CacheDtype& dtype = FindCacheDtype(placement.kv_cache_dtype, layout);
  std::vector<std::string> shapes;
  for (const auto& [cache, count] : CountCaches(layout)) {
    shapes.push_back(absl::StrFormat("%d %s", count, ShapeOf(cache, placement)));
  }
  std::string description = absl::StrFormat("%s: %s; %d-bit cache", layout.name,
                                            absl::StrJoin(shapes, " + "), dtype.bits);
  if (dtype.bits != 16) description += absl::StrFormat(" (%s)", std::string(dtype.name));
  if (placement.draft_model && !layout.draft_layers.empty()) {
    description += "; " + FormatCount(std::ssize(layout.draft_layers), "draft layer");
  }
  description += ParallelismOf(placement);
  return {.name = layout.name,
          .layers = std::ssize(layout.layers),
          .kv_cache_dtype = std::string(dtype.name),
          .tensor_parallel_size = placement.tensor_parallel_size,
          .pipeline_parallel_size = placement.pipeline_parallel_size,
          .bytes_per_token = deployment.paging.token_bytes,
          .state_bytes = deployment.paging.state_bytes,
          .description = description,
          .notes = NotesOn(deployment)};
}

PoolSummary DescribePool(const Deployment& deployment, const Settings& settings) {
  const Paging& paging = deployment.paging;
  const Tokens block_size = paging.block_size;
  std::string blocks = absl::StrFormat("blocks of %s (%s)", FormatCount(block_size, "token"),
                                       FormatBytes(paging.block_bytes));
  if (paging.groups() > 1) blocks += absl::StrFormat(" in %d groups", paging.groups());
  std::optional<Bytes> bytes;
  std::string description = "unbounded, in " + blocks;
  if (deployment.blocks && deployment.slot_pools) {
    bytes = deployment.pool_bytes;
    description =
        absl::StrFormat("%s: %s%s", FormatBytes(bytes.value_or(0)), SlotsOf(*deployment.slot_pools),
                        PoolOrigin(deployment, settings));
  } else if (deployment.blocks) {
    bytes = *deployment.blocks * paging.block_bytes;
    description =
        absl::StrFormat("%s: %s %s%s", FormatBytes(*bytes), FormatCount(*deployment.blocks), blocks,
                        PoolOrigin(deployment, settings));
  }
  return {.blocks = deployment.blocks,
          .block_bytes = paging.block_bytes,
          .groups = paging.groups(),
          .bytes = bytes,
          .block_size = block_size,
          .token_capacity = TokenCapacity(deployment),
          .unbounded = !deployment.blocks,
          .max_model_len = deployment.limits.max_model_len,
          .weights_bytes = deployment.weights,
          .weights_source = WeightsSource(deployment),
          .overhead_bytes = deployment.overhead,
          .description = description};
}

}  // namespace kvsim::internal
