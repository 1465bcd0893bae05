// A model on its GPUs: what `run` and `size` both make of the model, pool and clock settings.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "kvsim/layout.h"
#include "kvsim/paging.h"
#include "kvsim/policies.h"
#include "kvsim/run_summary.h"
#include "kvsim/settings.h"
#include "kvsim/sglang_config.h"
#include "policy/profile/profile.h"
#include "study/deployment/model.h"

namespace kvsim::internal {

// Bytes are per GPU.
struct Deployment {
  Layout layout;  // as it is served: with its draft model, and its weights as they are loaded
  EngineRelease release;
  PagingOptions placement;
  Paging paging;
  Tokens block_multiple = 1;  // vLLM starts only with a --block-size that is a multiple of this

  std::optional<Bytes> weights;  // absent if unknown
  Bytes overhead = 0;
  std::optional<Bytes> pool_bytes;  // as given, before it is cut into blocks; absent if unbounded
  std::optional<Blocks> blocks;     // likewise
  std::optional<SlotPools>
      slot_pools;  // under SGLang's radix cache, which cuts the pool into these

  HoldingLimits limits;                 // with the effective --max-model-len
  bool length_limited_by_pool = false;  // that length is the most that the pool holds
  std::int64_t max_running = 0;         // --max-num-seqs, or less if the engine lowers it

  AdmissionEntry admission;  // which has a say in the defaults
  std::vector<std::string> warnings;
};

// The first half of Deploy: the model and its paging, with no pool and no limits yet.
Deployment PageModel(Settings& settings, const Policies& policies = {},
                     ModelCache* models = nullptr);

// Records with SetDefault all that it works out: the defaults of study/deployment/defaults.h, the
// block size, gpu-memory, weights, overhead and max-model-len. `longest` is the longest prompt plus
// output, or 0 if there is none. Without `models` it loads the model. Throws Error.
Deployment Deploy(Settings& settings, Tokens longest, const Policies& policies = {},
                  ModelCache* models = nullptr);

// Replicas that are all alike, with every default worked out.
struct Side {
  Settings settings;
  Deployment deployment;
};

// The side that prefills for `decode`, if the user's `settings` have one. Its warnings are added to
// those of `decode`. The other arguments are Deploy's. Throws Error.
std::optional<Side> DeployPrefillSide(const Settings& settings, Deployment& decode, Tokens longest,
                                      const Policies& policies, ModelCache* models);

// Of all replicas.
std::int64_t GpusOf(const Settings& settings);

// What the engine logs: vLLM's "GPU KV cache size", or SGLang's max_total_num_tokens.
std::optional<Tokens> TokenCapacity(const Deployment& deployment);

// Parts of a result.
ModelSummary DescribeModel(const Deployment& deployment);
PoolSummary DescribePool(const Deployment& deployment, const Settings& settings);

}  // namespace kvsim::internal
