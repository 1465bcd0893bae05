#include "study/metric/turning_away.h"

#include <algorithm>

#include "absl/strings/str_format.h"
#include "base/fail.h"
#include "base/quantity.h"

namespace kvsim::internal {

Status WayToTurnAway(std::string_view name) {
  for (const Status way : kWaysToTurnAway) {
    if (Name(way) == name) return way;
  }
  Fail("allow takes rejected, truncated or timed_out, got \"%s\"", name);
}

std::string_view WayText(Status way) { return way == Status::kTimedOut ? "timed out" : Name(way); }

std::string CountMetric(Status way) { return absl::StrFormat("requests.%s", Name(way)); }

std::int64_t CountOf(Status way, const RunSummary& run) {
  if (way == Status::kRejected) return run.requests.rejected;
  return way == Status::kTruncated ? run.requests.truncated : run.requests.timed_out;
}

std::string TurnedAwayText(const RunSummary& run, std::span<const Status> ways) {
  std::string text;
  for (const Status way : ways) {
    if (CountOf(way, run) == 0) continue;
    absl::StrAppendFormat(&text, "%s%s %s", text.empty() ? "" : ", ",
                          FormatCount(CountOf(way, run)), WayText(way));
  }
  return text;
}

std::vector<Status> ForbiddenWays(std::span<const Status> allowed,
                                  std::span<const Condition> conditions) {
  std::vector<Status> forbidden;
  for (const Status way : kWaysToTurnAway) {
    if (std::ranges::count(allowed, way) == 0 &&
        std::ranges::count(conditions, CountMetric(way), &Condition::metric) == 0) {
      forbidden.push_back(way);
    }
  }
  return forbidden;
}

}  // namespace kvsim::internal
