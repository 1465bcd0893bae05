#pragma once

#include <cstdint>
#include <vector>

namespace kvsim::internal {

// How many layers each pipeline stage takes. As in vLLM, the remainder goes to the stages before
// the last, which also holds the output head. REQUIRES: 1 <= stages <= layers.
inline std::vector<std::int64_t> LayersPerStage(std::int64_t layers, int stages) {
  std::vector<std::int64_t> counts(stages, layers / stages);
  for (std::int64_t extra = 0; extra < layers % stages; ++extra) ++counts[stages - 2 - extra];
  return counts;
}

}  // namespace kvsim::internal
