#include <deque>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "cache/block_store.h"
#include "policy/eviction/table.h"
#include "policy/router/router.h"

namespace kvsim::internal {
namespace {

constexpr double kHostCredit = 0.75;

// cost = blocks still to prefill there + distinct blocks active there, with this request's.
class DynamoRouter final : public Router {
 public:
  explicit DynamoRouter(const EngineConfig& config)
      : block_size_(config.cache.paging.alignment),
        prefill_(config.replicas),
        overlaps_(config.replicas) {
    for (int i = 0; i < config.replicas; ++i) active_.emplace_back(block_size_, MakeLru());
  }

  int Route(const Routed& request, FleetView& fleet) override {
    const Blocks blocks = CeilDiv(request.prompt, block_size_);
    const int chosen = cheapest_.Of(static_cast<int>(active_.size()), [&](int replica) {
      const FleetView::Overlap cached = fleet.CachedPrefix(replica, request.path, request.prompt);
      overlaps_[replica] = cached.gpu;
      const double prefill = static_cast<double>(prefill_[replica] + request.prompt - cached.gpu) -
                             kHostCredit * static_cast<double>(cached.host);
      BlockStore& active = active_[replica];
      const Blocks decode = active.pool().held() + blocks - active.Match(request.path, blocks);
      return prefill + static_cast<double>(decode * block_size_);  // in tokens, so ties are exact
    });
    InFlight& entry = in_flight_[request.id];
    entry.prefill = request.prompt - overlaps_[chosen];
    prefill_[chosen] += entry.prefill;
    active_[chosen].Pin(request.path, blocks, entry.blocks);
    return chosen;
  }

  void OnFirstToken(RequestId request, int replica) override {
    prefill_[replica] -= std::exchange(in_flight_[request].prefill, 0);
  }

  void OnEnd(RequestId request, int replica) override {
    OnFirstToken(request, replica);
    in_flight_.extract(request).mapped().blocks.ReleaseBelow(active_[replica].pool(), kNever);
    active_[replica].Trim(0);
  }

 private:
  struct InFlight {
    Tokens prefill = 0;
    NamedBlocks blocks;
  };

  Tokens block_size_;
  Cheapest cheapest_;
  // By replica.
  std::deque<BlockStore> active_;
  std::vector<Tokens> prefill_;
  std::vector<Tokens> overlaps_;
  absl::flat_hash_map<RequestId, InFlight> in_flight_;
};

}  // namespace

std::unique_ptr<Router> MakeDynamoRouter(const EngineConfig& config) {
  return std::make_unique<DynamoRouter>(config);
}

}  // namespace kvsim::internal
