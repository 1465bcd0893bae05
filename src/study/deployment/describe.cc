#include <algorithm>
#include <utility>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "base/quantity.h"
#include "model/cache_dtype.h"
#include "model/footprint.h"
#include "settings/rows.h"
#include "study/deployment/deployment.h"

namespace kvsim::internal {
namespace {

// "sliding 128 (8 KV heads x 64)"
std::string ShapeOf(const LayerCache& cache) {
  std::string text = RetentionName(cache.retention);
  if (cache.retention == Retention::kState)
    return text + " (" + FormatBytes(cache.state_bytes) + ")";
  if (cache.window > 0) text.append(" ").append(FormatCount(cache.window));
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
      auto found = std::ranges::find(counts, cache, &std::pair<LayerCache, int>::first);
      if (found == counts.end()) found = counts.emplace(found, cache, 0);
      ++found->second;
    }
  }
  return counts;
}

// Where the paging departs from vLLM's, or has not been checked against it.
std::vector<std::string> Approximations(const Deployment& deployment) {
  const auto counts = CountCaches(deployment.layout);
  const auto any = [&](auto test) {
    return std::ranges::any_of(counts, test, &std::pair<LayerCache, int>::first);
  };
  std::vector<std::string> notes;
  if (any([](const LayerCache& cache) { return cache.index_dim > 0; })) {
    notes.emplace_back(
        "approximated: index keys are paged with their layer's rows, and at 16 bits in a 16-bit "
        "cache, though vLLM may keep them at 8; the roofline clock reads the whole cache, not the "
        "top-k");
  }
  if (any([](const LayerCache& cache) { return cache.tokens_per_row > 1; })) {
    notes.emplace_back(
        "approximated: a compressed row is charged evenly to its tokens, all compressed layers "
        "form one group and all windows another, and compressors' work buffers are left out");
  }
  const auto holds_both = [](const Layer& layer) {
    const auto states = std::ranges::count(layer, Retention::kState, &LayerCache::retention);
    return states > 0 && layer.size() > 1;
  };
  if (std::ranges::any_of(deployment.layout.layers, holds_both)) {
    notes.emplace_back(
        "approximated: a state that shares its layer with another cache is paged as a layer of "
        "its own");
  }
  if (deployment.paging.kinds.size() == 1 &&
      deployment.paging.kinds[0].retention == Retention::kState) {
    notes.emplace_back("approximated: with no attention layer, a block is one state of each layer");
  }
  if (deployment.placement.pipeline_parallel_size > 1) {
    notes.emplace_back(
        "approximated: the pipeline is scheduled as one batch, on a GPU with the largest stage's "
        "cache and the heaviest stage's weights");
  }
  return notes;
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
  if (settings.Has(kSetting.num_gpu_blocks_override) ||
      settings.Has(kSetting.kv_cache_memory_bytes))
    return "";
  return absl::StrFormat("; %s x %s less %s of %sweights and %s of overhead",
                         FormatBytes(settings.Get(kSetting.gpu_memory)),
                         settings.ToText(kSetting.gpu_memory_utilization),
                         FormatBytes(deployment.weights.value_or(0)),
                         WeightsSource(deployment) == "estimate" ? "estimated " : "",
                         FormatBytes(deployment.overhead));
}

// The smallest that attention uses, which is what vLLM reports.
Tokens EffectiveBlockSize(const Paging& paging) {
  return std::ranges::min(paging.kinds, {},
                          [](const GroupKind& kind) {
                            return std::pair(kind.retention == Retention::kState, kind.block_size);
                          })
      .block_size;
}

}  // namespace

ModelSummary DescribeModel(const Deployment& deployment) {
  const Layout& layout = deployment.layout;
  const PagingOptions& placement = deployment.placement;
  const CacheDtype& dtype = FindCacheDtype(placement.kv_cache_dtype, layout);
  std::vector<std::string> shapes;
  for (const auto& [cache, count] : CountCaches(layout)) {
    shapes.push_back(absl::StrFormat("%d %s", count, ShapeOf(cache)));
  }
  std::string description = absl::StrFormat("%s: %s; %d-bit cache", layout.name,
                                            absl::StrJoin(shapes, " + "), dtype.bits);
  if (dtype.bits != 16) description += absl::StrFormat(" (%s)", std::string(dtype.name));
  description += placement.tensor_parallel_size * placement.pipeline_parallel_size == 1
                     ? "; one GPU"
                     : absl::StrFormat("; TP %d x PP %d", placement.tensor_parallel_size,
                                       placement.pipeline_parallel_size);
  std::vector<std::string> notes = Approximations(deployment);
  notes.insert(notes.end(), layout.notes.begin(), layout.notes.end());
  if (dtype.name != placement.kv_cache_dtype) {
    notes.push_back(absl::StrFormat(
        "the checkpoint asks for a cache in %s, as vLLM reads it; --kv-cache-dtype overrides that",
        std::string(dtype.name)));
  }
  return {.name = layout.name,
          .layers = std::ssize(layout.layers),
          .kv_cache_dtype = std::string(dtype.name),
          .tensor_parallel_size = placement.tensor_parallel_size,
          .pipeline_parallel_size = placement.pipeline_parallel_size,
          .bytes_per_token = deployment.paging.token_bytes,
          .state_bytes = deployment.paging.state_bytes,
          .description = description,
          .notes = notes};
}

PoolSummary DescribePool(const Deployment& deployment, const Settings& settings) {
  const Paging& paging = deployment.paging;
  const Tokens block_size = EffectiveBlockSize(paging);
  std::string blocks = absl::StrFormat("blocks of %s (%s)", FormatCount(block_size, "token"),
                                       FormatBytes(paging.block_bytes));
  if (paging.groups() > 1) blocks += absl::StrFormat(" in %d groups", paging.groups());
  std::optional<Bytes> bytes;
  std::string description = "unbounded, in " + blocks;
  if (deployment.blocks) {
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
          .unbounded = !deployment.blocks,
          .max_model_len = deployment.limits.max_model_len,
          .weights_bytes = deployment.weights,
          .weights_source = WeightsSource(deployment),
          .overhead_bytes = deployment.overhead,
          .description = description};
}

}  // namespace kvsim::internal
