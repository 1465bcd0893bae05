#include "policy/eviction/table.h"

namespace kvsim::internal {
namespace {

// A hit does not make a block younger.
class Fifo final : public EvictionPolicy {
 public:
  Rank RankOf(const CachedRun& run) const override { return {run.created}; }
  History history() const override { return History::kCreated; }
};

}  // namespace

std::unique_ptr<EvictionPolicy> MakeFifo() { return std::make_unique<Fifo>(); }

}  // namespace kvsim::internal
