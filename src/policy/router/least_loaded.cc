#include "policy/router/router.h"

namespace kvsim::internal {
namespace {

class LeastLoadedRouter final : public Router {
 public:
  int Route(const Routed& /*request*/, FleetView& fleet) override {
    return cheapest_.LeastLoaded(fleet.loads());
  }

 private:
  Cheapest cheapest_;
};

}  // namespace

std::unique_ptr<Router> MakeLeastLoadedRouter(const EngineConfig& /*config*/) {
  return std::make_unique<LeastLoadedRouter>();
}

}  // namespace kvsim::internal
