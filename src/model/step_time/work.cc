#include "model/step_time/work.h"

#include <algorithm>
#include <array>
#include <cstddef>

#include "model/cache_dtype.h"
#include "model/footprint.h"

namespace kvsim::internal {
namespace {

// The model's weights, scaled so that each GPU holds `weights_per_gpu` if that is given.
Weights WeightsToRead(const Layout& layout, const Serving& serving) {
  constexpr Bytes kAssumedBytes = 16'000'000'000;
  const PagingOptions& placement = serving.placement;
  const std::optional<Bytes> per_gpu = serving.weights_per_gpu;
  if (!layout.weights) {
    const Bytes gpus = Bytes{placement.tensor_parallel_size} * placement.pipeline_parallel_size;
    const Bytes bytes = per_gpu ? std::min(*per_gpu, kMaxWeightBytes / gpus) * gpus : kAssumedBytes;
    return {.bytes = bytes, .active_parameters = bytes / 2};
  }
  Weights weights = *layout.weights;
  if (!per_gpu) return weights;
  const double scale = static_cast<double>(*per_gpu) /
                       static_cast<double>(std::max<Bytes>(WeightsPerGpu(layout, placement), 1));
  // Weights much larger than a quantised config implies are not the quantised ones.
  if (scale > 1.5) weights.activation_bits = 16;
  return ScaleWeights(weights, scale);
}

NumberFormat FormatOn(const Gpu& gpu, std::int64_t activation_bits, bool is_quantised) {
  if (activation_bits <= 4 && gpu.fp4) return NumberFormat::kFp4;
  if (activation_bits == 8 && gpu.fp8) return NumberFormat::kFp8;
  return is_quantised ? NumberFormat::kWeightOnly : NumberFormat::kSixteenBit;
}

void CountMatrices(const Weights& weights, Work& work) {
  constexpr double kFourBitBytes = 0.55;  // with its scale
  const Serving& serving = work.serving;
  const auto active = static_cast<double>(weights.active_parameters);
  const auto expert_bytes = static_cast<double>(weights.expert_bytes);
  const auto head_bytes = static_cast<double>(weights.head_bytes);
  const double dense_bytes =
      static_cast<double>(weights.bytes - weights.embedding_bytes - weights.encoder_bytes) -
      head_bytes - expert_bytes;
  if (expert_bytes > 0) {
    work.experts = static_cast<double>(weights.experts);
    work.experts_per_token = static_cast<double>(weights.experts_per_token);
  }
  const double routed_bytes = expert_bytes * work.experts_per_token / std::max(work.experts, 1.0);
  const bool is_quantised = dense_bytes + routed_bytes < 1.9 * active;
  work.format = FormatOn(*serving.gpu, weights.activation_bits, is_quantised);

  // A layout does not count the experts' parameters, so they follow from their bytes.
  const double narrow_bytes = weights.activation_bits == 8 ? 1 : kFourBitBytes;
  const double routed = std::min(routed_bytes / (is_quantised ? narrow_bytes : 2), active);
  const double gpus = serving.placement.tensor_parallel_size;
  const double expert_gpus = gpus * serving.placement.data_parallel_size;
  work.dense = {.bytes = dense_bytes / gpus, .flops = 2 * (active - routed) / gpus};
  work.routed = {.bytes = expert_bytes / expert_gpus, .flops = 2 * routed / expert_gpus};
  work.head = {.bytes = head_bytes / gpus, .flops = head_bytes / gpus};
}

// Sums over the attention layers, for one token of context on one GPU.
struct AttentionSums {
  double bytes = 0;
  double read_bytes = 0;
  double prefill_flops = 0;
  double decode_flops = 0;
};

void CountAttention(const Layout& layout, const LayerCache& cache, AttentionSums& sums,
                    Work& work) {
  constexpr std::int64_t kAssumedHeadsPerKvHead = 4;
  constexpr double kExpandedLatentWidth = 192 + 128;  // prefill expands latent rows to K and V
  constexpr double kSelectedTokens = 2048;            // as in DeepSeek-V3.2 and GLM-5
  constexpr double kIndexerHeads = 64;
  const PagingOptions& placement = work.serving.placement;
  const int gpus = placement.tensor_parallel_size;
  const CacheDtype& dtype = FindCacheDtype(placement.kv_cache_dtype, layout);
  const double heads =
      static_cast<double>(layout.attention_heads > 0 ? layout.attention_heads
                                                     : kAssumedHeadsPerKvHead * cache.kv_heads) /
      gpus;
  const bool is_latent = cache.is_latent();
  const auto width =
      static_cast<double>(cache.head_dim + (is_latent ? cache.head_dim : cache.v_head_dim));
  const double flops_per_number = 2 * heads / static_cast<double>(cache.tokens_per_row);
  // Context parallelism leaves a GPU a share of a full layer's tokens, and as many times the heads.
  const int shares = cache.retention == Retention::kFull ? placement.context_parallel_size : 1;
  const auto bytes_of = [&](const LayerCache& part) {
    return static_cast<double>(CostPerGpu(part, dtype, gpus).payload) / shares;
  };
  const double bytes = bytes_of(cache);
  sums.bytes += bytes;
  work.query_bytes += heads * width;
  if (cache.index_dim == 0) {
    sums.read_bytes += bytes;
    sums.prefill_flops += flops_per_number * (is_latent ? kExpandedLatentWidth : width);
    sums.decode_flops += flops_per_number * width;
    return;
  }
  // An indexer scores the whole context, in 8 bits, and attention reads only the best rows.
  LayerCache rows = cache;
  rows.index_dim = 0;
  const double index_flops = kIndexerHeads * static_cast<double>(cache.index_dim) /
                             static_cast<double>(cache.tokens_per_index);
  sums.read_bytes += bytes - bytes_of(rows);
  sums.prefill_flops += index_flops;
  sums.decode_flops += index_flops;
  work.selected.bytes += kSelectedTokens * bytes_of(rows);
  work.selected.flops += kSelectedTokens * flops_per_number * width;
}

void CountLayers(const Layout& layout, Work& work) {
  AttentionSums sums;
  for (const Layer& layer : layout.layers) {
    work.latent_layers += std::ranges::any_of(layer, &LayerCache::is_latent) ? 1 : 0;
    for (const LayerCache& cache : layer) {
      if (cache.is_buffer()) continue;
      if (cache.retention != Retention::kState) {
        CountAttention(layout, cache, sums, work);
        continue;
      }
      ++work.state_layers;
      work.state_bytes +=
          static_cast<double>(cache.state_bytes) / work.serving.placement.tensor_parallel_size;
    }
  }
  if (sums.bytes > 0) {
    work.cache_read = sums.read_bytes / sums.bytes;
    work.prefill_flops = sums.prefill_flops / sums.bytes;
    work.decode_flops = sums.decode_flops / sums.bytes;
  }
  // Some state hybrids count a mixer and an MLP, which has no cache, as a layer each.
  const bool is_unpaired =
      work.state_layers > 0 && std::ranges::any_of(layout.layers, &Layer::empty);
  work.layers = static_cast<double>(layout.layers.size()) / (is_unpaired ? 2 : 1);
}

}  // namespace

std::string_view FormatName(NumberFormat format) {
  constexpr std::array kNames = {"16-bit", "fp8", "fp4", "weight-only"};
  return kNames.at(static_cast<std::size_t>(format));
}

Work WorkOf(const Layout& layout, const Serving& serving) {
  Work work = {.serving = serving,
               .hidden_size = static_cast<double>(HiddenSize(layout)),
               .vocab_size = static_cast<double>(VocabSize(layout))};
  CountMatrices(WeightsToRead(layout, serving), work);
  CountLayers(layout, work);
  return work;
}

}  // namespace kvsim::internal
