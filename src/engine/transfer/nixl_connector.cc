#include "engine/transfer/nixl_connector.h"

#include <algorithm>

namespace kvsim::internal {

NixlConnector::NixlConnector(const RankContext& rank, Activity& activity)
    : rank_(rank), network_(*rank.network), traffic_(activity.transfers) {
  const auto bytes_of = [](const EngineConfig& side) {
    return static_cast<double>(side.cache.paging.token_bytes + side.cache.paging.state_bytes);
  };
  sender_share_ = std::max(1.0, bytes_of(*rank.run.config.prefill) / bytes_of(rank.run.config));
}

std::optional<TokenCount> NixlConnector::Lookup(PagedRequest& request, TokenCount hit) {
  if (!CanPull(request)) return hit;
  return std::max(hit,
                  request.prompt - WithheldFromPrefill(rank_.config.cache.paging, request.prompt));
}

SimTime NixlConnector::BeginLoad(PagedRequest& request, BlockCount blocks, SimTime ready) {
  const ByteCount bytes = blocks * rank_.config.cache.paging.block_bytes;
  const auto on_link = static_cast<Bytes>(static_cast<double>(bytes) * sender_share_);
  const SimTime end = network_.Pull(request.id, rank_.index, on_link, ready);
  ++traffic_.transfers;
  traffic_.bytes += bytes;
  traffic_.time += end - ready;
  return end;
}

// A request that loads nothing sends an empty transfer. [update_state_after_alloc]
void NixlConnector::LetSenderGo(const PagedRequest& request, SimTime ready) {
  if (CanPull(request)) network_.Pull(request.id, rank_.index, 0, ready);
}

bool NixlConnector::Poll(SimTime now, std::vector<RequestId>& sent) {
  if (next_end() > now) return false;
  while (next_end() <= now) {
    const RequestId id = network_.PopEnded(rank_.index);
    if (!loads()) sent.push_back(id);
  }
  return true;
}

}  // namespace kvsim::internal
