#include "model/roofline.h"

#include "model/cache_dtype.h"
#include "model/footprint.h"

namespace kvsim::internal {
namespace {

// The share of the data sheet's rate that real kernels reach.
struct Efficiency {
  double memory;
  double compute;
};
constexpr Efficiency kServerEfficiency = {.memory = 0.8, .compute = 0.75};
constexpr Efficiency kGeForceEfficiency = {.memory = 0.95, .compute = 0.95};

constexpr double kLayerNanos = 25'000;  // the small kernels between a layer's matrix products
constexpr double kFp8Speedup = 1.5;
constexpr double kLinkEfficiency = 0.6;
constexpr double kPcieBytesPerNano = 20;
constexpr double kAllReduceNanos = 8'000;

// The model's weights, scaled so that each GPU holds `per_gpu` if that is given.
Weights WeightsToRead(const Layout& layout, const PagingOptions& placement,
                      std::optional<Bytes> per_gpu) {
  constexpr Bytes kAssumedBytes = 16'000'000'000;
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

// Of prefill attention on one GPU, for each byte of cache that a token attends to.
double AttentionFlopsPerByte(const Layout& layout, const PagingOptions& placement) {
  constexpr std::int64_t kAssumedHeadsPerKvHead = 4;
  constexpr std::int64_t kLatentHeadWidth = 192 + 128;  // prefill expands latent rows to K and V
  const CacheDtype& dtype = FindCacheDtype(placement.kv_cache_dtype, layout);
  double flops = 0;
  Bytes bytes = 0;
  for (const Layer& layer : layout.layers) {
    for (const LayerCache& cache : layer) {
      if (cache.retention == Retention::kState) continue;
      const std::int64_t heads = layout.attention_heads > 0
                                     ? layout.attention_heads
                                     : kAssumedHeadsPerKvHead * cache.kv_heads;
      const std::int64_t width =
          cache.v_head_dim > 0 ? cache.head_dim + cache.v_head_dim : kLatentHeadWidth;
      flops += static_cast<double>(2 * heads * width) / static_cast<double>(cache.tokens_per_row);
      bytes += CostPerGpu(cache, dtype, placement.tensor_parallel_size).payload;
    }
  }
  return bytes > 0 ? flops / placement.tensor_parallel_size / static_cast<double>(bytes) : 0;
}

// Each layer sums its activations across the GPUs twice.
void AddAllReduce(const Layout& layout, const PagingOptions& placement, const Gpu& gpu,
                  StepTime& time) {
  const double gpus = placement.tensor_parallel_size;
  if (gpus == 1) return;
  const double count = 2.0 * static_cast<double>(layout.layers.size());
  const double bytes_per_token =
      2 * (gpus - 1) / gpus * static_cast<double>(2 * HiddenSize(layout));
  const double rate =
      gpu.link_gb_per_s > 0 ? gpu.link_gb_per_s * kLinkEfficiency : kPcieBytesPerNano;
  time.base += count * kAllReduceNanos;
  time.per_token += count / placement.pipeline_parallel_size * bytes_per_token / rate;
}

}  // namespace

// A pipeline's stages work at once on parts of the batch. Each part waits for every stage to read
// its weights, so those terms are the whole model's, and the others are one stage's.
StepTime Roofline(const Layout& layout, const PagingOptions& placement, const Gpu& gpu,
                  std::optional<Bytes> weights_per_gpu) {
  const Weights weights = WeightsToRead(layout, placement, weights_per_gpu);
  const Efficiency reached =
      gpu.gpu_class == GpuClass::kServer ? kServerEfficiency : kGeForceEfficiency;
  const double bytes_per_nano = gpu.memory_gb_per_s * reached.memory;
  const double flops_per_nano = gpu.tflops * 1000 * reached.compute;
  const double speedup = weights.activation_bits <= 8 && gpu.fp8 ? kFp8Speedup : 1;
  const double gpus = placement.tensor_parallel_size;
  const auto to_read = [&](Bytes bytes) {
    return static_cast<double>(bytes) / gpus / bytes_per_nano;
  };

  StepTime time;
  time.base = kLayerNanos * static_cast<double>(layout.layers.size()) +
              to_read(weights.bytes - weights.embedding_bytes - weights.encoder_bytes -
                      weights.expert_bytes);
  time.per_token = 2 * static_cast<double>(weights.active_parameters) / gpus /
                   placement.pipeline_parallel_size / (flops_per_nano * speedup);
  time.per_cache_byte = 1 / bytes_per_nano;
  time.per_attention = AttentionFlopsPerByte(layout, placement) / flops_per_nano;
  if (weights.expert_bytes > 0) {
    time.all_experts = to_read(weights.expert_bytes);
    time.expert_missed =
        1 - static_cast<double>(weights.experts_per_token) / static_cast<double>(weights.experts);
  }
  AddAllReduce(layout, placement, gpu, time);
  return time;
}

}  // namespace kvsim::internal
