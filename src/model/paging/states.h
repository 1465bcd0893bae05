// What a deployment makes of a state layer.
#pragma once

#include "kvsim/layout.h"

namespace kvsim::internal {

inline constexpr std::int64_t kMaxConvColumns = 4096;

// The whole state, as vLLM keeps it with no flag.
Bytes DefaultStateBytes(const StateShape& shape);

// One sequence's state on one GPU. Throws Error for a format that the layer cannot have.
Bytes StateBytesPerGpu(const LayerCache& cache, const PagingOptions& options);

// Makes the heads of a state's keys and values so many times narrower. REQUIRES: divisor >= 1.
void NarrowStateHeads(std::int64_t divisor, LayerCache& cache);

// The layer's prefill kernel can save a state inside a step, at multiples of `tokens`.
struct StateCheckpoint {
  Tokens tokens = 0;            // 0 if it cannot
  bool on_blocks_only = false;  // and vLLM asks it to only at the ends of blocks
};
StateCheckpoint CheckpointOf(const LayerCache& cache, const PagingOptions& options);

}  // namespace kvsim::internal
