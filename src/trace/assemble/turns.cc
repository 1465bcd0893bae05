#include "trace/assemble/turns.h"

#include <algorithm>

#include "absl/container/flat_hash_map.h"
#include "trace/arrivals.h"
#include "trace/chains.h"

namespace kvsim::internal {
namespace {

// Whether two requests' paths agree on their first `tokens` tokens.
bool Agree(const Trace& trace, const Request& a, const Request& b, Tokens tokens) {
  if (std::min(a.chain_tokens, b.chain_tokens) < tokens) return false;
  ChainId low = a.chain;
  ChainId high = b.chain;
  while (low != high) {
    if (low > high) std::swap(low, high);
    if (trace.chains[high].start < tokens) return false;
    high = trace.chains[high].parent;
  }
  return true;
}

}  // namespace

Turns FindTurns(Trace& trace, const std::vector<RequestId>& parents) {
  const std::size_t count = trace.requests.size();
  Turns turns{.order = ArrivalOrder(trace), .previous = std::vector(count, kNoRequest)};
  std::vector<RequestId> latest(std::ranges::max(trace.requests, {}, &Request::session).session + 1,
                                kNoRequest);
  std::vector<bool> seen(count);
  for (const RequestId id : turns.order) {
    Request& request = trace.requests[id];
    const RequestId parent = parents.empty() ? kNoRequest : parents[id];
    if (parent != kNoRequest && seen[parent]) {
      std::int32_t& session = trace.requests[parent].session;
      if (session == kNoSession) {
        session = static_cast<std::int32_t>(latest.size());
        latest.push_back(parent);
      }
      request.session = session;
      turns.previous[id] = parent;
    } else if (request.session != kNoSession) {
      turns.previous[id] = latest[request.session];
    }
    if (request.session != kNoSession) latest[request.session] = id;
    seen[id] = true;
  }
  return turns;
}

void RenumberSessions(Trace& trace) {
  absl::flat_hash_map<std::int32_t, std::int32_t> numbers;
  for (Request& request : trace.requests) {
    if (request.session == kNoSession) continue;
    const auto next = static_cast<std::int32_t>(numbers.size());
    request.session = numbers.try_emplace(request.session, next).first->second;
  }
}

std::int64_t InferContinuations(Trace& trace, const Turns& turns, bool outputs) {
  std::int64_t continued = 0;
  for (const RequestId id : turns.order) {
    if (turns.previous[id] == kNoRequest) continue;
    Request& next = trace.requests[id];
    Request& last = trace.requests[turns.previous[id]];
    if (next.prompt <= last.prompt) continue;
    const std::int32_t whole = last.prompt + last.output;
    const std::int32_t shared = outputs && next.prompt >= whole ? whole : last.prompt;
    ExtendPath(trace, last, shared);
    next.chain = last.chain;
    next.chain_tokens = shared;
    ++continued;
  }
  return continued;
}

std::int64_t LinkOutputs(Trace& trace, const Turns& turns, Tokens block_size) {
  std::int64_t linked = 0;
  for (const RequestId id : turns.order) {
    if (turns.previous[id] == kNoRequest) continue;
    const Request& next = trace.requests[id];
    Request& last = trace.requests[turns.previous[id]];
    const std::int32_t whole = last.prompt + last.output;
    if (last.chain_tokens > last.prompt || next.prompt < whole) continue;
    if (next.chain_tokens <= last.prompt) continue;
    const Tokens full_blocks = RoundDown(last.prompt, block_size);
    if (!Agree(trace, last, next, full_blocks)) continue;
    // The next turn has another id for the last one's partial block. Moving that fork to the end of
    // the prompt lets both keep sharing with all that have the same prompt.
    const ChainId branch = ChainHolding(trace.chains, next.chain, last.prompt);
    if (last.chain_tokens == last.prompt && last.chain < branch &&
        trace.chains[branch].start == full_blocks) {
      trace.chains[branch] = {.parent = last.chain, .start = last.prompt};
    }
    last.chain = next.chain;
    last.chain_tokens = std::min(whole, next.chain_tokens);
    ++linked;
  }
  return linked;
}

std::vector<RequestId> DependencyOrder(const Trace& trace) {
  std::vector<Dependency> edges = trace.dependencies;
  std::ranges::sort(edges, {}, &Dependency::after);
  std::vector<std::int32_t> unmet(trace.requests.size());
  for (const Dependency& edge : edges) ++unmet[edge.request];
  std::vector<RequestId> order;
  for (RequestId id = 0; id < std::ssize(unmet); ++id) {
    if (unmet[id] == 0) order.push_back(id);
  }
  for (std::size_t i = 0; i < order.size(); ++i) {
    for (const Dependency& edge :
         std::ranges::equal_range(edges, order[i], {}, &Dependency::after)) {
      if (--unmet[edge.request] == 0) order.push_back(edge.request);
    }
  }
  return order;
}

}  // namespace kvsim::internal
