#include "policy/eviction/table.h"

namespace kvsim::internal {
namespace {

// A second use moves a block to the protected segment, which has no size limit, as in SGLang.
class Slru final : public EvictionPolicy {
 public:
  Rank RankOf(const CachedRun& run) const override { return {run.uses >= 2 ? 1 : 0}; }
  History history() const override { return History::kUses; }
};

}  // namespace

std::unique_ptr<EvictionPolicy> MakeSlru() { return std::make_unique<Slru>(); }

}  // namespace kvsim::internal
