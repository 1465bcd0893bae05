#include "engine/transfer/prompt_transfer.h"

#include <algorithm>

#include "engine/transfer/transfer_network.h"

namespace kvsim::internal {

SimTime PullPrompt(const RankContext& receiver, RequestId id, ByteCount bytes, SimTime ready,
                   TransferTraffic& traffic) {
  const auto bytes_of = [](const EngineConfig& side) {
    return static_cast<double>(side.cache.paging.token_bytes + side.cache.paging.state_bytes);
  };
  // A sender with fewer GPUs has more bytes on each, and so is the slower end.
  const double share =
      std::max(1.0, bytes_of(*receiver.run.config.prefill) / bytes_of(receiver.config));
  const auto on_link = static_cast<Bytes>(static_cast<double>(bytes) * share);
  const SimTime end = receiver.network->Pull(id, receiver.index, on_link, ready);
  ++traffic.transfers;
  traffic.bytes += bytes;
  traffic.time += end - ready;
  return end;
}

}  // namespace kvsim::internal
