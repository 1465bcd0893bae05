#include "absl/container/flat_hash_map.h"
#include "policy/router/router.h"

namespace kvsim::internal {
namespace {

class SessionRouter final : public Router {
 public:
  int Route(const Routed& request, FleetView& fleet) override {
    if (request.session == kNoSession) return cheapest_.LeastLoaded(fleet.loads());
    const auto [home, is_new] = homes_.try_emplace(request.session);
    if (is_new) home->second = cheapest_.LeastLoaded(fleet.loads());
    return home->second;
  }

 private:
  Cheapest cheapest_;
  absl::flat_hash_map<std::int32_t, int> homes_;
};

}  // namespace

std::unique_ptr<Router> MakeSessionRouter(const EngineConfig& /*config*/) {
  return std::make_unique<SessionRouter>();
}

}  // namespace kvsim::internal
