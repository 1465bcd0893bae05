#include "policy/eviction/table.h"

namespace kvsim::internal {
namespace {

// A block's count starts again once it has been evicted.
class Lfu final : public EvictionPolicy {
 public:
  Rank RankOf(const CachedRun& run) const override { return {run.uses}; }
  History history() const override { return History::kUses; }
};

}  // namespace

std::unique_ptr<EvictionPolicy> MakeLfu() { return std::make_unique<Lfu>(); }

}  // namespace kvsim::internal
