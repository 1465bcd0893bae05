#include "policy/router/router.h"

namespace kvsim::internal {
namespace {

class RoundRobinRouter final : public Router {
 public:
  explicit RoundRobinRouter(int replicas) : replicas_(replicas) {}

  int Route(const Routed& /*request*/, FleetView& /*fleet*/) override {
    last_ = last_ + 1 < replicas_ ? last_ + 1 : 0;
    return last_;
  }

 private:
  int replicas_;
  int last_ = -1;
};

}  // namespace

std::unique_ptr<Router> MakeRoundRobinRouter(const EngineConfig& config) {
  return std::make_unique<RoundRobinRouter>(config.replicas);
}

}  // namespace kvsim::internal
