#include <string_view>

#include "base/names.h"
#include "policy/choices.h"
#include "policy/router/router.h"

namespace kvsim {

using namespace internal;

namespace {

struct RouterRow {
  std::string_view name;
  std::string_view help;
  std::unique_ptr<Router> (*make)(const EngineConfig&);
};

constexpr RouterRow kRouters[] = {
    {"round-robin", "each replica in turn", MakeRoundRobinRouter},
    {"least-loaded", "the fewest requests in flight", MakeLeastLoadedRouter},
    {"session", "where its session began, else the least loaded", MakeSessionRouter},
    {"dynamo", "the least prefill work plus active blocks", MakeDynamoRouter},
    {"sglang", "the longest prefix routed before, while loads are balanced", MakeSglangRouter},
};

}  // namespace

std::unique_ptr<Router> internal::MakeRouter(const EngineConfig& config) {
  const RouterRow& row = Choose(kRouters, "router", config.router);
  return config.replicas > 1 ? row.make(config) : MakeRoundRobinRouter(config);
}

std::vector<std::string> RouterNames() { return NamesIn(kRouters); }

}  // namespace kvsim
