#include <algorithm>
#include <utility>
#include <vector>

#include "kvsim/trace_shape.h"
#include "trace/arrivals.h"
#include "trace/assemble/turns.h"
#include "trace/chains.h"

namespace kvsim {

using namespace internal;

namespace {

// The dependencies among the chosen requests, numbered by their places in `chosen`.
std::vector<Dependency> ChosenDependencies(const Trace& trace, std::span<const RequestId> chosen) {
  std::vector<Dependency> edges = trace.dependencies;
  std::ranges::stable_sort(edges, {}, &Dependency::request);
  const auto edges_of = [&edges](RequestId id) {
    return std::ranges::equal_range(edges, id, {}, &Dependency::request);
  };
  // What to wait for in place of each request: itself if it is chosen, else the latest of its own.
  std::vector<RequestId> stand_in(trace.requests.size(), kNoRequest);
  for (auto place = static_cast<RequestId>(chosen.size()) - 1; place >= 0; --place) {
    stand_in[chosen[place]] = place;
  }
  for (const RequestId id : DependencyOrder(trace)) {
    if (stand_in[id] != kNoRequest) continue;
    for (const Dependency& edge : edges_of(id)) {
      stand_in[id] = std::max(stand_in[id], stand_in[edge.after]);
    }
  }
  std::vector<Dependency> kept;
  for (RequestId place = 0; place < std::ssize(chosen); ++place) {
    for (const Dependency& edge : edges_of(chosen[place])) {
      const RequestId after = stand_in[edge.after];
      if (after != kNoRequest) kept.push_back({place, after, edge.delay});
    }
  }
  return kept;
}

// A further sample of a prompt loses nothing: it hits what the first computes.
std::vector<PrefixBreak> ChosenBreaks(const std::vector<PrefixBreak>& breaks,
                                      std::span<const RequestId> chosen) {
  std::vector<PrefixBreak> kept;
  for (PrefixBreak found : breaks) {
    const auto place = std::ranges::lower_bound(chosen, found.request);
    if (place == chosen.end() || *place != found.request) continue;
    found.request = static_cast<RequestId>(place - chosen.begin());
    kept.push_back(found);
  }
  return kept;
}

}  // namespace

Trace SubTrace(const Trace& trace, std::span<const RequestId> requests) {
  Trace part = trace;
  part.requests.clear();
  RequestId last = kNoRequest;
  for (const RequestId id : requests) {
    Request& request = part.requests.emplace_back(trace.requests[id]);
    if (id == last) request.chain_tokens = std::min(request.chain_tokens, request.prompt);
    last = id;
  }
  part.requests.shrink_to_fit();
  part.log.ids = trace.log.ids.Select(requests);
  part.log.tenants = trace.log.tenants.Select(requests);
  part.log.salts = trace.log.salts.Select(requests);
  part.log.cached_tokens = trace.log.cached_tokens.Select(requests);
  part.log.breaks = ChosenBreaks(trace.log.breaks, requests);
  part.log.ttft = trace.log.ttft.Select(requests);
  part.log.latency = trace.log.latency.Select(requests);
  if (!trace.dependencies.empty()) part.dependencies = ChosenDependencies(trace, requests);
  StartAtZero(part);
  RenumberSessions(part);
  SimplifyChains(part);
  return part;
}

}  // namespace kvsim
