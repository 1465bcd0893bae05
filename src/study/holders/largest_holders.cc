#include "study/holders/largest_holders.h"

#include <algorithm>
#include <functional>
#include <map>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "base/quantity.h"
#include "study/holders/groups.h"

namespace kvsim::internal {
namespace {

constexpr std::size_t kMostHoldersKept = 5;
constexpr std::size_t kMostHoldersNamed = 3;
// A replica's preemptions that are no further apart than this are one burst.
constexpr Nanos kLongestPauseInBurst = 10 * kSecond;

// The earlier of two equal holders stays first.
template <typename Holder>
void KeepLargest(std::vector<Holder>& holders) {
  std::ranges::stable_sort(holders, std::greater(), &Holder::held_bytes);
  holders.resize(std::min(holders.size(), kMostHoldersKept));
}

std::optional<std::string> UnlessEmpty(std::string_view text) {
  return text.empty() ? std::nullopt : std::optional(std::string(text));
}

// Walks forward through the changes, and knows what each request holds.
class HoldingsCursor {
 public:
  HoldingsCursor(const Trace& trace, const Holdings& holdings)
      : trace_(trace), holdings_(holdings), ahead_(holdings.steps) {}

  // REQUIRES: `time` does not go back.
  Holders At(Nanos time, std::optional<int> replica) {
    for (; !ahead_.empty() && ahead_.front().time <= time; ahead_ = ahead_.subspan(1)) {
      auto& held = by_replica_[ahead_.front().replica];
      for (const HoldingChange& change : holdings_.ChangesOf(ahead_.front())) {
        Bytes& bytes = held[change.request];
        bytes += change.bytes;
        if (bytes == 0) held.erase(change.request);
      }
    }
    std::map<RequestId, Bytes> requests;
    for (const auto& [index, held] : by_replica_) {
      if (replica.value_or(index) != index) continue;
      for (const auto& [id, bytes] : held) requests[id] += bytes;
    }
    return Largest(requests);
  }

 private:
  Holders Largest(const std::map<RequestId, Bytes>& requests) const {
    Holders holders = {.request_count = std::ssize(requests)};
    std::map<std::string_view, TenantHolding> tenants;
    for (const auto& [id, bytes] : requests) {
      const std::string_view tenant = TenantOf(trace_, id);
      holders.held_bytes += bytes;
      holders.requests.push_back({id, UnlessEmpty(trace_.log.ids[id]), UnlessEmpty(tenant), bytes});
      if (tenant.empty()) continue;
      TenantHolding& holding = tenants[tenant];
      holding = {std::string(tenant), holding.requests + 1, holding.held_bytes + bytes};
    }
    for (auto& [name, holding] : tenants) holders.tenants.push_back(std::move(holding));
    KeepLargest(holders.tenants);
    KeepLargest(holders.requests);
    return holders;
  }

  const Trace& trace_;
  const Holdings& holdings_;
  std::span<const HoldingStep> ahead_;
  absl::flat_hash_map<int, absl::flat_hash_map<RequestId, Bytes>> by_replica_;
};

// Without their holders, in the order of the moments at which those are to be read.
std::vector<PreemptionBurst> BurstsOf(const Holdings& holdings) {
  std::map<int, std::vector<Nanos>> times;
  for (const auto& [time, replica] : holdings.preemptions) times[replica].push_back(time);
  std::vector<PreemptionBurst> bursts;
  for (const auto& [replica, all] : times) {
    for (std::size_t first = 0, last = 0; last < all.size(); ++last) {
      if (last + 1 < all.size() && all[last + 1] - all[last] <= kLongestPauseInBurst) continue;
      bursts.push_back({.replica = replica,
                        .start_ns = all[first],
                        .end_ns = all[last],
                        .preemptions = static_cast<std::int64_t>(last - first + 1),
                        .time_ns = all[(first + last) / 2]});
      first = last + 1;
    }
  }
  std::ranges::stable_sort(bursts, {}, &PreemptionBurst::time_ns);
  return bursts;
}

}  // namespace

Holders HoldersAt(const RunResult& run, const Holdings& holdings, Nanos time,
                  std::optional<int> replica) {
  return HoldingsCursor(*run.trace, holdings).At(time, replica);
}

HoldersSummary SummarizeHolders(const RunResult& run, const Holdings& holdings) {
  HoldersSummary summary = {
      .at_peak = HoldersAt(run, holdings, run.replay.total.peak_time, std::nullopt),
      .bursts = BurstsOf(holdings)};
  HoldingsCursor cursor(*run.trace, holdings);
  for (PreemptionBurst& burst : summary.bursts) {
    burst.holders = cursor.At(burst.time_ns - 1, burst.replica);
  }
  std::ranges::stable_sort(summary.bursts, {}, &PreemptionBurst::start_ns);
  return summary;
}

std::string HoldersText(const Holders& holders) {
  if (holders.requests.empty()) return "no request held memory";
  std::vector<std::string> tenants;
  for (const auto& [name, requests, bytes] : holders.tenants) {
    if (tenants.size() == kMostHoldersNamed) break;
    const double share = static_cast<double>(bytes) / static_cast<double>(holders.held_bytes);
    tenants.push_back(absl::StrFormat("%s%s %s in %s", name, tenants.empty() ? " held" : "",
                                      FormatPercent(share), FormatCount(requests, "request")));
  }
  std::vector<std::string> requests;
  for (const RequestHolding& holding : holders.requests) {
    if (requests.size() == kMostHoldersNamed) break;
    requests.push_back(absl::StrFormat("%s (%s)",
                                       holding.id.value_or(std::to_string(holding.request)),
                                       FormatBytes(static_cast<double>(holding.held_bytes))));
  }
  return absl::StrFormat("%s; the largest requests are %s",
                         tenants.empty()
                             ? FormatCount(holders.request_count, "request") + " held memory"
                             : absl::StrJoin(tenants, ", "),
                         absl::StrJoin(requests, ", "));
}

}  // namespace kvsim::internal
