// A trace's requests, by tenant and by priority.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "kvsim/trace.h"

namespace kvsim::internal {

inline constexpr std::size_t kMostPriorities = 256;
inline constexpr std::size_t kMostTenants = 1024;
inline constexpr std::string_view kNoTenant = "(none)";
inline constexpr std::string_view kOtherHolders = "(others)";

struct RequestGroup {
  std::string name;
  std::vector<RequestId> requests;
};

// Empty if the trace names no tenant. Past kMostTenants, those that send the fewest tokens are one.
std::vector<RequestGroup> GroupsByTenant(const Trace& trace);

// Lowest first. Empty if there are more than kMostPriorities.
std::vector<RequestGroup> GroupsByPriority(const Trace& trace);

// Whether it tells its requests apart: by tenant, by id or by priority.
bool NamesHolders(const Trace& trace);

// The log's own id, or else the request's place in the trace.
std::string RequestName(const Trace& trace, RequestId id);

// Empty if the trace names no tenant.
std::string_view TenantOf(const Trace& trace, RequestId id);

}  // namespace kvsim::internal
