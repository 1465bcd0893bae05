#include "model/footprint.h"

#include <algorithm>

#include "model/pipeline.h"

namespace kvsim::internal {
namespace {

// The layers' own weights.
Bytes BodyBytes(const Weights& weights) {
  return weights.bytes - weights.embedding_bytes - weights.head_bytes - weights.encoder_bytes;
}

}  // namespace

Bytes WeightsPerGpu(const Layout& layout, const PagingOptions& placement) {
  const Weights weights = layout.weights.value_or(Weights{});
  const int stages = placement.pipeline_parallel_size;
  const std::int64_t layers = std::ssize(layout.layers);
  const Bytes body = BodyBytes(weights);
  std::vector<Bytes> bytes = LayersPerStage(layers, stages);
  for (Bytes& stage : bytes) stage = stage * body / layers;
  bytes.front() += weights.embedding_bytes + weights.encoder_bytes;
  bytes.back() += weights.head_bytes;
  // A table that is also the head is needed at both ends of a pipeline.
  if (stages > 1 && weights.embedding_bytes == 0) bytes.front() += weights.head_bytes;
  return CeilDiv(std::ranges::max(bytes), placement.tensor_parallel_size);
}

Weights ScaleWeights(Weights weights, double factor) {
  factor = std::min(factor, kMaxWeightBytes / static_cast<double>(weights.bytes));
  for (Bytes* part : {&weights.bytes, &weights.embedding_bytes, &weights.head_bytes,
                      &weights.encoder_bytes, &weights.expert_bytes}) {
    *part = static_cast<Bytes>(static_cast<double>(*part) * factor);
  }
  return weights;
}

std::optional<Weights> QuantizeWeights(Weights weights, std::string_view method) {
  constexpr double kFourBitShare = 0.26;  // with its scales
  const Bytes body = BodyBytes(weights);
  const Bytes active =
      body - weights.expert_bytes +
      weights.expert_bytes / std::max<Bytes>(weights.experts, 1) * weights.experts_per_token;
  const bool quantised =
      static_cast<double>(active) < 1.9 * static_cast<double>(weights.active_parameters);
  if (quantised || method == "none" || method == "None") return weights;
  const bool fp8 = method.starts_with("fp8");
  if (!fp8 && !method.starts_with("awq") && method != "bitsandbytes") return std::nullopt;
  const auto saved = [share = fp8 ? 0.5 : kFourBitShare](Bytes bytes) {
    return static_cast<Bytes>(static_cast<double>(bytes) * (1 - share));
  };
  weights.bytes -= saved(body);
  weights.expert_bytes -= saved(weights.expert_bytes);
  weights.activation_bits = fp8 ? 8 : 16;
  weights.estimated = true;
  return weights;
}

Bytes EstimateOverhead(const Layout& layout, const PagingOptions& placement,
                       Tokens max_num_batched_tokens, std::int64_t max_num_seqs) {
  constexpr Bytes kRuntimeBytes = 620 << 20;
  constexpr Bytes kAllReduceBytes = 1900 << 20;
  constexpr Bytes kBytesPerActivation = 24;
  constexpr Bytes kBytesPerLogit = 14;
  // The forward pass has freed its activations by the time that the sampler runs.
  const Bytes peak = std::max(kBytesPerActivation * HiddenSize(layout) * max_num_batched_tokens,
                              kBytesPerLogit * VocabSize(layout) * max_num_seqs);
  return kRuntimeBytes + peak + (placement.tensor_parallel_size > 1 ? kAllReduceBytes : 0);
}

}  // namespace kvsim::internal
