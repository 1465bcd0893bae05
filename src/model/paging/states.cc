// Follows MambaStateShapeCalculator and MambaStateDtypeCalculator in vLLM, and each layer's
// get_cache_checkpoint_alignment.
#include "model/paging/states.h"

#include <algorithm>

#include "base/fail.h"

namespace kvsim::internal {
namespace {

std::int64_t RecurrentBits(const StateShape& shape, const PagingOptions& options, int conv_bits) {
  if (shape.mixer == Mixer::kConvolution) return conv_bits;
  if (options.recurrent_bits == 8 && shape.mixer != Mixer::kMamba2 && shape.recurrent > 0) {
    Fail("vLLM would not start: only Mamba-2 layers take an 8-bit --mamba-ssm-cache-dtype");
  }
  if (options.recurrent_bits == 16 && shape.mixer == Mixer::kGatedProduct) {
    Fail("vLLM would not start: this model's --mamba-ssm-cache-dtype must be float32");
  }
  if (options.recurrent_bits > 0 && shape.mixer != Mixer::kLightning) return options.recurrent_bits;
  if (shape.recurrent_bits > 0) return shape.recurrent_bits;
  const bool is_wide = shape.mixer == Mixer::kKimiDelta || shape.mixer == Mixer::kGatedProduct;
  return is_wide || options.rules.float32_states ? 32 : conv_bits;
}

}  // namespace

Bytes DefaultStateBytes(const StateShape& shape) {
  return StateBytesPerGpu({.retention = Retention::kState, .state = shape}, {});
}

Bytes StateBytesPerGpu(const LayerCache& cache, const PagingOptions& options) {
  const StateShape& shape = cache.state;
  const int gpus = shape.mixer == Mixer::kEmbeddingConvolution ? 1 : options.tensor_parallel_size;
  if (shape.conv_channels == 0 && shape.recurrent == 0) return CeilDiv(cache.state_bytes, gpus);
  const int conv_bits = options.conv_bits > 0 ? options.conv_bits : options.model_bits;
  const std::int64_t groups = shape.groups % gpus == 0 ? shape.groups / gpus : 1;
  const std::int64_t channels = CeilDiv(shape.conv_channels, gpus) + groups * shape.group_channels;
  const std::int64_t recurrent = CeilDiv(shape.recurrent, gpus);
  const std::int64_t bits = RecurrentBits(shape, options, conv_bits);
  // An 8-bit state has a 4-byte scale for each row, which is as wide as B.
  const Bytes scales =
      bits == 8 ? 4 * recurrent / std::max<std::int64_t>(shape.group_channels / 2, 1) : 0;
  return channels * (shape.conv_columns + options.speculative_tokens) * conv_bits / 8 +
         recurrent * bits / 8 + scales;
}

void NarrowStateHeads(std::int64_t divisor, LayerCache& cache) {
  cache.state.conv_channels /= divisor;
  cache.state.recurrent /= divisor * divisor;
  cache.state_bytes = std::max<Bytes>(DefaultStateBytes(cache.state), 1);
}

StateCheckpoint CheckpointOf(const LayerCache& cache, const PagingOptions& options) {
  if (cache.checkpoint_alignment > 0) return {cache.checkpoint_alignment};
  const bool is_fused = cache.state.fused_kernel && options.gpu_capability >= 90;
  const auto on_triton = [&](Tokens tokens) {
    return StateCheckpoint{options.rules.triton_kernels_checkpoint ? tokens : 0};
  };
  switch (cache.state.mixer) {
    case Mixer::kMamba2:
    case Mixer::kEmbeddingConvolution:
      return {1};
    case Mixer::kGatedDelta:
      if (options.gdn_prefill_backend == "cutedsl" && options.gpu_capability / 10 == 10) return {};
      if (is_fused && options.gdn_prefill_backend != "triton" &&
          options.gdn_prefill_backend != "cutedsl") {
        return {64, true};
      }
      return on_triton(64);
    case Mixer::kGatedProduct:
      return {1, true};
    case Mixer::kKimiDelta:
      return is_fused ? StateCheckpoint{16} : on_triton(64);
    case Mixer::kLightning:
    case Mixer::kConvolution:
      return on_triton(1);
    case Mixer::kMamba:
    case Mixer::kOther:
      break;
  }
  return {};
}

}  // namespace kvsim::internal
