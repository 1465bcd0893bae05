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

// What vLLM sets aside for activations and buffers. docs/sizing.md has the logs it is fitted to.
Bytes EstimateOverhead(const Layout& layout, const PagingOptions& placement,
                       Tokens max_num_batched_tokens, std::int64_t max_num_seqs);

// Llama-3.1-8B's dimensions stand in for those that a layout does not give.
inline std::int64_t HiddenSize(const Layout& layout) {
  return layout.hidden_size > 0 ? layout.hidden_size : 4096;
}
inline std::int64_t VocabSize(const Layout& layout) {
  return layout.vocab_size > 0 ? layout.vocab_size : 128'256;
}

}  // namespace kvsim::internal
