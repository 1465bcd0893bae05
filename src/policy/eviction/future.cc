#include "policy/eviction/future.h"

#include <algorithm>

#include "cache/path.h"
#include "trace/arrivals.h"

namespace kvsim::internal {

void Future::Prepare() {
  if (!turns_.empty()) return;
  turns_.resize(trace_.requests.size());
  visits_.resize(trace_.chains.size());
  std::int32_t turn = 0;
  Path path;
  for (const RequestId id : ArrivalOrder(trace_)) {
    path.Assign(trace_, id, /*reuse_outputs=*/false);
    for (const Path::Leg& leg : path.legs()) {
      if (!IsPrivate(leg.chain))
        visits_[leg.chain].push_back({turn, static_cast<std::int32_t>(leg.end)});
    }
    turns_[id] = turn++;
  }
  for (std::vector<Visit>& visits : visits_) {
    for (auto i = static_cast<std::int32_t>(visits.size()) - 2; i >= 0; --i) {
      std::int32_t next = i + 1;
      while (next != kNoVisit && visits[next].reach <= visits[i].reach)
        next = visits[next].next_farther;
      if (next == kNoVisit) continue;
      Visit& visit = visits[i];
      visit.next_farther = visit.jump = next;
      visit.jump_length = 1;
      const Visit& above = visits[next];
      if (above.jump != kNoVisit && visits[above.jump].jump_length == above.jump_length) {
        visit.jump = visits[above.jump].jump;
        visit.jump_length += 2 * above.jump_length;
      }
    }
  }
}

Future::Use Future::NextUse(ChainId chain, Tokens tokens, std::int64_t after) const {
  Use use;
  if (IsPrivate(chain)) return use;
  const std::vector<Visit>& visits = visits_[chain];
  const auto first =
      std::ranges::partition_point(visits, [&](const Visit& visit) { return visit.turn <= after; });
  if (first == visits.end()) return use;
  for (auto i = first - visits.begin(); i != kNoVisit;) {
    const Visit& visit = visits[i];
    if (visit.reach >= tokens) return {visit.turn, use.sooner_reach};
    use.sooner_reach = visit.reach;
    i = visit.jump != kNoVisit && visits[visit.jump].reach < tokens ? visit.jump
                                                                    : visit.next_farther;
  }
  return use;
}

}  // namespace kvsim::internal
