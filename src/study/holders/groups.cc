#include "study/holders/groups.h"

#include <algorithm>
#include <functional>
#include <map>
#include <optional>
#include <utility>

#include "absl/container/flat_hash_map.h"

namespace kvsim::internal {

bool NamesHolders(const Trace& trace) {
  return !trace.log.tenants.empty() || !trace.log.ids.empty() ||
         std::ranges::adjacent_find(trace.requests, std::not_equal_to(), &Request::priority) !=
             trace.requests.end();
}

std::string RequestName(const Trace& trace, RequestId id) {
  return trace.log.ids[id].empty() ? std::to_string(id) : std::string(trace.log.ids[id]);
}

std::string_view TenantOf(const Trace& trace, RequestId id) {
  const TraceLog& log = trace.log;
  if (log.tenants.empty()) return {};
  const std::optional<TenantId> tenant = log.tenants[id];
  return tenant ? log.tenant_names[*tenant] : kNoTenant;
}

std::vector<RequestGroup> GroupsByTenant(const Trace& trace) {
  if (trace.log.tenants.empty()) return {};
  struct Sender {
    Tokens tokens = 0;
    RequestGroup group;
  };
  std::vector<Sender> senders;
  absl::flat_hash_map<std::string_view, std::size_t, std::hash<std::string_view>> places;
  for (RequestId id = 0; id < std::ssize(trace.requests); ++id) {
    const auto [place, is_new] = places.try_emplace(TenantOf(trace, id), senders.size());
    if (is_new) senders.push_back({.group = {.name = std::string(place->first)}});
    Sender& sender = senders[place->second];
    sender.tokens += Tokens{trace.requests[id].prompt} + trace.requests[id].output;
    sender.group.requests.push_back(id);
  }
  std::ranges::stable_sort(senders, std::greater(), &Sender::tokens);

  std::vector<RequestGroup> groups;
  RequestGroup others = {.name = std::string(kOtherHolders)};
  for (auto& [tokens, group] : senders) {
    if (groups.size() < kMostTenants && group.name != others.name) {
      groups.push_back(std::move(group));
    } else {
      others.requests.insert(others.requests.end(), group.requests.begin(), group.requests.end());
    }
  }
  if (!others.requests.empty()) groups.push_back(std::move(others));
  return groups;
}

std::vector<RequestGroup> GroupsByPriority(const Trace& trace) {
  std::map<int, std::vector<RequestId>> classes;
  for (RequestId id = 0; id < std::ssize(trace.requests); ++id) {
    classes[trace.requests[id].priority].push_back(id);
    if (classes.size() > kMostPriorities) return {};
  }
  std::vector<RequestGroup> groups;
  groups.reserve(classes.size());
  for (auto& [priority, ids] : classes)
    groups.push_back({std::to_string(priority), std::move(ids)});
  return groups;
}

}  // namespace kvsim::internal
