#include "engine/transfer/offload_connector.h"

#include <algorithm>
#include <utility>

#include "engine/transfer/saved_prefill.h"

namespace kvsim::internal {

OffloadConnector::OffloadConnector(const EngineConfig& config, const Pool& gpu,
                                   HostTraffic& traffic)
    : config_(config),
      tier_(HostBlocks(config), config.cache, HoldingLimitsOf(config), gpu),
      link_(config.host.bytes_per_second, "kv-offloading-bandwidth"),
      traffic_(traffic),
      block_bytes_(config.cache.paging.block_bytes) {}

bool OffloadConnector::IsQuiet() const {
  return !needs_plans() && std::ranges::all_of(owing_, [&](const PagedRequest* request) {
    return request->offload->refused_at == version_;
  });
}

OffloadState& OffloadConnector::StateOf(PagedRequest& request) {
  if (request.offload == nullptr) {
    request.offload = states_.Get();
    tier_.Begin(*request.offload, request.tables.path, request.prompt);
    request.offload->stored_at = 0;
  }
  return *request.offload;
}

std::optional<TokenCount> OffloadConnector::Lookup(PagedRequest& request, TokenCount hit) {
  if (settled_ < StateOf(request).stored_at) return std::nullopt;
  return tier_.Lookup(request.tables.path, hit, request.num_tokens);
}

SimTime OffloadConnector::BeginLoad(PagedRequest& request, BlockCount /*blocks*/, SimTime ready) {
  Transfer transfer = tier_.BeginLoad(*request.offload, request.tables, request.load.hit);
  const ByteCount bytes = transfer.blocks * block_bytes_;
  // A load of nothing but holes still ends after the plan that began it.
  const SimTime end = link_.Send(bytes, ready) + (bytes == 0 ? 1 : 0);
  link_.OccupyUntil(end);
  loads_.push_back({std::move(transfer), end});
  traffic_.loaded_bytes += bytes;
  traffic_.load_time += end - ready;
  return end;
}

bool OffloadConnector::Poll(SimTime now, std::vector<RequestId>& /*sent*/) {
  if (next_end() > now) return false;
  for (; next_end() <= now; loads_.pop_front()) tier_.EndLoad(loads_.front().transfer);
  ++version_;
  return true;
}

void OffloadConnector::OnAdmit(PagedRequest& request, SimTime /*start*/) {
  const bool has_loaded = request.is_loading() && request.offload != nullptr;
  OffloadState& state = StateOf(request);
  if (has_loaded) {
    CountLoadedPrefix(config_, request.load.hit, request.computed, request.num_tokens, traffic_);
  } else {
    tier_.Restart(state, request.tables);
  }
  state.offered = 0;
  state.refused_at = -1;
  owing_.push_back(&request);
}

void OffloadConnector::OnEnd(PagedRequest& request, SimTime /*now*/) {
  OffloadState* state = std::exchange(request.offload, nullptr);
  if (state == nullptr) return;
  if (std::erase(owing_, &request) == 0) state->offered = 0;
  departed_.push_back(state);
}

// Each request in the plan offers the prompt blocks that it has, and each that has ended makes its
// last offer again. [build_connector_meta]
bool OffloadConnector::EndPlan(const StepPlan& plan, std::size_t ahead) {
  const std::int64_t version = version_;
  std::erase_if(owing_, [&](PagedRequest* request) {
    if (request->steady.active ? !plan.is_decode_round : request->planned == 0) return false;
    const TokenCount tokens = std::min(request->computed + request->planned, request->prompt);
    return Offer(*request->offload, request->tables.shapes, tokens, ahead) &&
           tokens == request->prompt;
  });
  for (OffloadState* state : departed_) {
    if (state->offered > 0) Offer(*state, {}, state->offered, ahead);
  }
  for (OffloadState* state : departed_) {
    tier_.End(*state);
    states_.Put(state);
  }
  departed_.clear();
  return version_ != version;
}

// Returns whether the host took it.
bool OffloadConnector::Offer(OffloadState& state, std::span<const TableShape> shapes,
                             TokenCount tokens, std::size_t ahead) {
  if (std::exchange(state.offered, tokens) == tokens && state.refused_at == version_) return false;
  std::optional<Transfer> store = tier_.BeginStore(state, shapes, tokens);
  state.refused_at = !store && tier_.is_refusal_firm() ? version_ : -1;
  if (!store || store->blocks == 0) return store.has_value();

  // The copy runs beside the plan after this one.
  state.stored_at = settled_ + static_cast<std::int64_t>(ahead) + 2;
  traffic_.stored_bytes += store->blocks * block_bytes_;
  traffic_.evicted_bytes = tier_.evicted() * block_bytes_;
  stores_.push_back({std::move(*store), state.stored_at});
  ++version_;
  return true;
}

bool OffloadConnector::EndStep() {
  ++settled_;
  if (stores_.empty() || stores_.front().end > settled_) return false;
  for (; !stores_.empty() && stores_.front().end <= settled_; stores_.pop_front())
    tier_.EndStore(stores_.front().transfer);
  ++version_;
  return true;
}

}  // namespace kvsim::internal
