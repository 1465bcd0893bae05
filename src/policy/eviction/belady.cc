#include <algorithm>

#include "policy/eviction/table.h"

namespace kvsim::internal {
namespace {

// Evicts the block whose next use is farthest away. Its rank is minus the turn of that use.
class Belady final : public EvictionPolicy {
 public:
  explicit Belady(Future& future) : future_(future) { future.Prepare(); }

  Rank RankOf(const CachedRun& run) const override {
    if (run.is_copy) return {.value = -kNever};
    const Future::Use use = future_.NextUse(run.chain, run.last_end, turn_);
    return {.value = -use.turn, .above = use.sooner_reach};
  }

  void OnStart(RequestId request) override { turn_ = std::max(turn_, future_.TurnOf(request)); }

  // The request passed the block by: it missed earlier in its prompt, or went to another replica.
  bool HasExpired(std::int64_t rank) const override { return -rank <= turn_; }

 private:
  const Future& future_;
  std::int64_t turn_ = -1;
};

}  // namespace

std::unique_ptr<EvictionPolicy> MakeBelady(Future& future) {
  return std::make_unique<Belady>(future);
}

}  // namespace kvsim::internal
