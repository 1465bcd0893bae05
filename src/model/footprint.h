// What a GPU holds besides the pool.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "kvsim/layout.h"

namespace kvsim::internal {

// The weights on each GPU of the heaviest pipeline stage. REQUIRES: layout.weights.
Bytes WeightsPerGpu(const Layout& layout, const PagingOptions& placement);

// The same parameters in `factor` times the bytes.
Weights ScaleWeights(Weights weights, double factor);

// The weights as vLLM's --quantization `method` loads them. Those that are already quantised stay
// as they are. Absent for a method whose size is not known.
std::optional<Weights> QuantizeWeights(Weights weights, std::string_view method);

// The weights of a checkpoint that was quantised by `method` from these, which may be 8-bit.
Weights RequantizeWeights(Weights weights, std::string_view method);

struct StepLimits {
  Tokens tokens = 0;
  std::int64_t sequences = 0;
  bool cuda_graphs = true;
};

// What vLLM sets aside for activations, buffers and graphs. docs/sizing.md has the logs that it is
// fitted to. With the extensible cache, `unbudgeted` is the memory that the utilisation leaves out.
Bytes EstimateOverhead(const Layout& layout, const PagingOptions& placement, const StepLimits& step,
                       std::optional<Bytes> unbudgeted);

// Llama-3.1-8B's dimensions stand in for those that a layout does not give.
inline std::int64_t HiddenSize(const Layout& layout) {
  return layout.hidden_size > 0 ? layout.hidden_size : 4096;
}
inline std::int64_t VocabSize(const Layout& layout) {
  return layout.vocab_size > 0 ? layout.vocab_size : 128'256;
}

}  // namespace kvsim::internal
