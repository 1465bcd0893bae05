#include "trace/chains.h"

#include <algorithm>
#include <limits>
#include <vector>

namespace kvsim::internal {
namespace {

// The requests whose paths enter a chain.
struct Traffic {
  // Notes that `count` of them leave it at `position`.
  void Leave(std::int32_t position, std::int32_t count) {
    requests += count;
    shared_end = std::max(shared_end, count > 1 ? position : std::min(position, end));
    end = std::max(end, position);
  }

  std::int32_t requests = 0;
  std::int32_t end = 0;         // the furthest that one goes
  std::int32_t shared_end = 0;  // the furthest that two go
  ChainId busiest_child = kNoChain;
};

// What an old chain becomes: `head` up to `cut`, and `tail` beyond.
struct Pieces {
  ChainId At(std::int32_t tokens) const { return tokens > cut ? tail : head; }

  ChainId head = kNoChain;
  ChainId tail = kNoChain;
  std::int32_t cut = std::numeric_limits<std::int32_t>::max();
};

std::vector<Traffic> CountTraffic(const Trace& trace) {
  std::vector<Traffic> traffic(trace.chains.size());
  for (const Request& request : trace.requests) {
    if (request.chain != kNoChain) traffic[request.chain].Leave(request.chain_tokens, 1);
  }
  for (auto id = static_cast<ChainId>(traffic.size()) - 1; id >= 0; --id) {
    const Chain& chain = trace.chains[id];
    const std::int32_t requests = traffic[id].requests;
    if (chain.parent == kNoChain || requests == 0) continue;
    Traffic& parent = traffic[chain.parent];
    parent.Leave(chain.start, requests);
    if (requests >
        (parent.busiest_child == kNoChain ? 1 : traffic[parent.busiest_child].requests)) {
      parent.busiest_child = id;
    }
  }
  return traffic;
}

// Ends each path where it last has company.
void DropPrivateTokens(Trace& trace, const std::vector<Traffic>& traffic) {
  for (Request& request : trace.requests) {
    while (request.chain != kNoChain && traffic[request.chain].requests < 2) {
      request.chain_tokens = trace.chains[request.chain].start;
      request.chain = trace.chains[request.chain].parent;
    }
    if (request.chain == kNoChain) continue;
    request.chain_tokens = std::min(request.chain_tokens, traffic[request.chain].shared_end);
  }
}

// Joins a chain to the child that takes most of its requests, or that starts at its very end. What
// the chain had beyond that child's start becomes the branch instead.
void RecutAlongBusyPaths(Trace& trace, const std::vector<Traffic>& traffic) {
  std::vector<Chain> chains;
  const auto add = [&chains](ChainId parent, std::int32_t start) {
    chains.push_back({.parent = parent, .start = start});
    return static_cast<ChainId>(chains.size() - 1);
  };
  std::vector<Pieces> pieces(traffic.size());
  for (std::size_t id = 0; id < traffic.size(); ++id) {
    const Traffic& own = traffic[id];
    if (own.requests < 2) continue;
    const auto [parent, start] = trace.chains[id];
    Pieces& piece = pieces[id];
    if (piece.head == kNoChain) {
      piece.head = add(parent == kNoChain ? kNoChain : pieces[parent].At(start), start);
    }
    if (own.busiest_child == kNoChain) continue;
    const std::int32_t fork = trace.chains[own.busiest_child].start;
    if (fork < own.shared_end) {
      if (traffic[own.busiest_child].requests <= own.requests / 2) continue;
      piece.cut = fork;
      piece.tail = add(piece.head, fork);
    }
    pieces[own.busiest_child].head = piece.head;
  }
  for (Request& request : trace.requests) {
    if (request.chain != kNoChain) request.chain = pieces[request.chain].At(request.chain_tokens);
  }
  trace.chains = std::move(chains);
}

}  // namespace

ChainId ChainHolding(const std::vector<Chain>& chains, ChainId chain, std::int32_t tokens) {
  while (chain != kNoChain && chains[chain].start >= tokens) chain = chains[chain].parent;
  return chain;
}

void ExtendPath(Trace& trace, Request& request, std::int32_t tokens) {
  if (request.chain_tokens >= tokens) return;
  trace.chains.push_back({.parent = request.chain, .start = request.chain_tokens});
  request.chain = static_cast<ChainId>(trace.chains.size() - 1);
  request.chain_tokens = tokens;
}

void SimplifyChains(Trace& trace) {
  if (trace.chains.empty()) return;
  for (Chain& chain : trace.chains) {
    chain.parent = ChainHolding(trace.chains, chain.parent, chain.start);
  }
  for (Request& request : trace.requests) {
    request.chain = ChainHolding(trace.chains, request.chain, request.chain_tokens);
  }
  const std::vector<Traffic> traffic = CountTraffic(trace);
  DropPrivateTokens(trace, traffic);
  RecutAlongBusyPaths(trace, traffic);
}

}  // namespace kvsim::internal
