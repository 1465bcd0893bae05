// Tensor parallelism repeats a latent cache on every GPU, and data parallelism repeats the weights
// of attention. This sets the ways to split one engine's GPUs side by side.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "kvsim/settings.h"
#include "study/deployment/deployment.h"

namespace kvsim::internal {

struct ParallelSplit {
  int tensor_parallel_size = 1;
  int data_parallel_size = 1;
  int context_parallel_size = 1;
  bool is_given = false;

  // Absent if the engine would not start so.
  std::optional<Bytes> weights;  // of each GPU, as is the pool
  std::optional<Bytes> pool_bytes;
  std::optional<Tokens> token_capacity;  // of all ranks
  std::optional<Tokens> max_model_len;
  std::string error;
};

// Empty unless the model has latent layers, and several GPUs whose memory decides the pool.
// `settings` are the user's, with no default worked out.
std::vector<ParallelSplit> SplitsOfGpus(const Settings& settings, const Deployment& given,
                                        Tokens longest, ModelCache& models);

}  // namespace kvsim::internal
