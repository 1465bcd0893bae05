#include "policy/eviction/table.h"

namespace kvsim::internal {
namespace {

// With one rank for all, recency alone decides.
class Lru final : public EvictionPolicy {
 public:
  Rank RankOf(const CachedRun& /*run*/) const override { return {}; }
  bool IsUniform() const override { return true; }
};

}  // namespace

std::unique_ptr<EvictionPolicy> MakeLru() { return std::make_unique<Lru>(); }

}  // namespace kvsim::internal
