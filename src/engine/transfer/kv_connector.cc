#include "engine/transfer/kv_connector.h"

#include "engine/transfer/nixl_connector.h"
#include "engine/transfer/offload_connector.h"

namespace kvsim::internal {

std::vector<std::unique_ptr<KvConnector>> MakeConnectors(const RankContext& rank,
                                                         const KvCache& cache, Activity& activity) {
  std::vector<std::unique_ptr<KvConnector>> connectors;
  if (rank.role != Role::kWhole)
    connectors.push_back(std::make_unique<NixlConnector>(rank, activity));
  if (HostBlocks(rank.config) > 0)
    connectors.push_back(
        std::make_unique<OffloadConnector>(rank.config, cache.pool(), activity.host));
  return connectors;
}

}  // namespace kvsim::internal
