#pragma once

#include <algorithm>
#include <cstdint>
#include <limits>
#include <memory>
#include <span>
#include <string>

#include "cache/cache_observer.h"
#include "cache/path.h"
#include "kvsim/engine_config.h"
#include "kvsim/trace.h"

namespace kvsim::internal {

// What a router can learn of the replicas at this moment: from its own connections, and from the
// events that engines publish as they store and evict blocks.
class FleetView {
 public:
  struct Overlap {
    Tokens gpu = 0;
    Tokens host = 0;  // beyond the GPU's
  };

  // By replica: the requests sent to it that have not ended.
  virtual std::span<const std::int64_t> loads() const = 0;
  virtual Overlap CachedPrefix(int replica, const Path& path, Tokens prompt) = 0;
  // Sends the replica's KV events to `observer` from now on. Returns false if they do not tell of
  // all that CachedPrefix can find.
  virtual bool Subscribe(int replica, CacheObserver& observer) = 0;

 protected:
  ~FleetView() = default;
};

// A request as a router sees it: never its output.
struct Routed {
  RequestId id = 0;
  Nanos now = 0;
  Tokens prompt = 0;
  std::int32_t session = kNoSession;
  const Path& path;
};

class Router {
 public:
  virtual ~Router() = default;

  virtual int Route(const Routed& request, FleetView& fleet) = 0;
  virtual void OnFirstToken(RequestId /*request*/, int /*replica*/) {}
  virtual void OnEnd(RequestId /*request*/, int /*replica*/) {}
};

// Throws Error for an unknown name.
std::unique_ptr<Router> MakeRouter(const EngineConfig& config);

std::unique_ptr<Router> MakeRoundRobinRouter(const EngineConfig& config);
std::unique_ptr<Router> MakeLeastLoadedRouter(const EngineConfig& config);
std::unique_ptr<Router> MakeSessionRouter(const EngineConfig& config);
std::unique_ptr<Router> MakeDynamoRouter(const EngineConfig& config);
std::unique_ptr<Router> MakeSglangRouter(const EngineConfig& config);

// The replica with the lowest cost. Real routers break ties at random; taking turns spreads the
// load as well, and can be repeated.
class Cheapest {
 public:
  template <typename Cost>
  int Of(int replicas, Cost cost) {
    int best = next_;
    auto lowest = cost(best);
    for (int offset = 1; offset < replicas; ++offset) {
      const int replica = next_ + offset - (next_ + offset < replicas ? 0 : replicas);
      if (const auto value = cost(replica); value < lowest) {
        lowest = value;
        best = replica;
      }
    }
    next_ = (best + 1) % replicas;
    return best;
  }

  // The same, given a floor under each cost. Asks only for the costs that could be the lowest.
  template <typename Cost>
  int Of(std::span<double> floors, Cost cost) {
    const int turn = next_;
    const int best =
        Of(static_cast<int>(floors.size()), [&](int replica) { return floors[replica]; });
    const double floor = floors[best];
    const double ceiling = floors[best] = cost(best);
    if (ceiling == floor) return best;
    next_ = turn;
    double lowest = std::numeric_limits<double>::infinity();  // of those whose turn comes sooner
    return Of(static_cast<int>(floors.size()), [&](int replica) {
      const bool may_win = floors[replica] <= ceiling && floors[replica] < lowest;
      const double value = may_win && replica != best ? cost(replica) : floors[replica];
      lowest = std::min(lowest, value);
      return value;
    });
  }

  int LeastLoaded(std::span<const std::int64_t> loads) {
    return Of(static_cast<int>(loads.size()), [&](int replica) { return loads[replica]; });
  }

 private:
  int next_ = 0;
};

}  // namespace kvsim::internal
