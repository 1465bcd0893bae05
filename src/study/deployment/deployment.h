// A model on its GPUs: what `run` and `size` both make of the model, pool and clock settings.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "kvsim/layout.h"
#include "kvsim/paging.h"
#include "kvsim/policies.h"
#include "kvsim/run_summary.h"
#include "kvsim/settings.h"
#include "policy/profile/profile.h"

namespace kvsim::internal {

// Bytes are per GPU.
struct Deployment {
  Layout layout;
  EngineRelease release;
  PagingOptions placement;
  Paging paging;

  std::optional<Bytes> weights;  // absent if unknown
  Bytes overhead = 0;
  std::optional<Bytes> pool_bytes;  // as given, before it is cut into blocks; absent if unbounded
  std::optional<Blocks> blocks;     // likewise

  HoldingLimits limits;                 // with the effective --max-model-len
  bool length_limited_by_pool = false;  // that length is the most that the pool holds

  AdmissionEntry admission;  // which has a say in the defaults
  std::vector<std::string> warnings;
};

// From --model, or from the uniform-model flags. Throws Error.
Layout ModelOf(const Settings& settings);
PagingOptions PlacementOf(const Settings& settings);

// Records with SetDefault all that it works out: the defaults of study/deployment/defaults.h,
// gpu-memory, weights, overhead and max-model-len. `longest` is the longest prompt plus output.
// Throws Error.
Deployment Deploy(Settings& settings, Tokens longest, const Policies& policies = {});

// Parts of a result.
ModelSummary DescribeModel(const Deployment& deployment);
PoolSummary DescribePool(const Deployment& deployment, const Settings& settings);

}  // namespace kvsim::internal
