#include <algorithm>
#include <deque>
#include <utility>

#include "cache/block_store.h"
#include "policy/eviction/table.h"
#include "policy/router/prefix_index.h"
#include "policy/router/router.h"

namespace kvsim::internal {
namespace {

constexpr std::int64_t kImbalanceGap = 64;
constexpr double kImbalanceRatio = 1.5;
constexpr double kLeastMatch = 0.3;
constexpr Nanos kTrimPeriod = 60 * kSecond;
constexpr BlockCount kRecordTokens = 1 << 24;  // 2^26 characters, at about four a token

// Matches prompts against its own record of what it sent where, not against the real caches.
class SglangRouter final : public Router {
 public:
  explicit SglangRouter(int replicas)
      : index_(replicas, /*group=*/0, /*block_size=*/1, /*lookahead=*/0) {
    for (int i = 0; i < replicas; ++i)
      records_.emplace_back(1, MakeLru()).pool().AddObserver(&index_.observer(i));
  }

  int Route(const Routed& request, FleetView& fleet) override {
    if (request.now >= next_trim_) {
      for (BlockStore& record : records_) record.Trim(kRecordTokens);
      next_trim_ = RoundUp(request.now + 1, kTrimPeriod);
    }
    const int chosen = Choose(request, fleet.loads());
    records_[chosen].Insert(request.path, request.prompt);
    return chosen;
  }

 private:
  int Choose(const Routed& request, std::span<const std::int64_t> loads) {
    const auto [least, most] = std::ranges::minmax_element(loads);
    if (*most - *least > kImbalanceGap &&
        static_cast<double>(*most) > kImbalanceRatio * static_cast<double>(*least)) {
      return by_load_.LeastLoaded(loads);
    }
    const std::span<const TokenCount> matched = index_.Held(request.path, request.prompt);
    const int best = by_match_.Of(static_cast<int>(loads.size()), [&](int replica) {
      return std::pair(-matched[replica], loads[replica]);
    });
    const bool is_hit =
        static_cast<double>(matched[best]) > kLeastMatch * static_cast<double>(request.prompt);
    return is_hit ? best : by_load_.LeastLoaded(loads);
  }

  PrefixIndex index_;
  std::deque<BlockStore> records_;  // by replica, a token to a block
  Cheapest by_load_;
  Cheapest by_match_;
  Nanos next_trim_ = kTrimPeriod;
};

}  // namespace

std::unique_ptr<Router> MakeSglangRouter(const EngineConfig& config) {
  return std::make_unique<SglangRouter>(config.replicas);
}

}  // namespace kvsim::internal
