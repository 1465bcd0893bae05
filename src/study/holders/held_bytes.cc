#include "study/holders/held_bytes.h"

#include <algorithm>
#include <cstdint>
#include <functional>
#include <numeric>
#include <string>

#include "study/run/timeline_overlap.h"

namespace kvsim::internal {
namespace {

std::vector<std::int32_t> GroupOfEachRequest(const RunResult& run,
                                             std::span<const RequestGroup> groups) {
  std::vector<std::int32_t> group_of(run.trace->requests.size());
  for (std::int32_t group = 0; group < std::ssize(groups); ++group) {
    for (const RequestId id : groups[group].requests) group_of[id] = group;
  }
  return group_of;
}

// Calls visit(group, from, to, bytes) for each time in which a group holds the same bytes.
template <typename Visit>
void ForEachLevel(const RunResult& run, const Holdings& holdings,
                  std::span<const std::int32_t> group_of, std::size_t groups, Visit visit) {
  std::vector<Nanos> since(groups);
  std::vector<Bytes> held(groups);
  const auto close = [&](std::size_t group, Nanos time) {
    if (time > since[group] && held[group] > 0) visit(group, since[group], time, held[group]);
    since[group] = time;
  };
  for (const HoldingStep& step : holdings.steps) {
    for (const HoldingChange& change : holdings.ChangesOf(step)) {
      close(group_of[change.request], step.time);
      held[group_of[change.request]] += change.bytes;
    }
  }
  for (std::size_t group = 0; group < groups; ++group) close(group, run.replay.total.end);
}

std::vector<HeldOverTime> LargestOverTime(const RunResult& run,
                                          const std::vector<RequestGroup>& groups,
                                          std::size_t most) {
  if (!run.replay.holdings || groups.size() < 2) return {};
  const std::vector<HeldLevel> levels = HeldBytes(run, *run.replay.holdings, groups);
  std::vector<std::size_t> order(groups.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(), [&](std::size_t group) {
    return groups[group].name == kOtherHolders ? -1 : levels[group].mean;
  });

  const std::vector<Interval>& timeline = run.replay.timeline;
  std::vector<HeldOverTime> largest;
  std::vector<std::int32_t> place_of(run.trace->requests.size());
  for (const std::size_t group : order) {
    if (largest.size() <= most) {
      largest.push_back(
          {.name = largest.size() < most ? groups[group].name : std::string(kOtherHolders),
           .means = std::vector<double>(timeline.size())});
    }
    largest.back().mean += levels[group].mean;
    for (const RequestId id : groups[group].requests) {
      place_of[id] = static_cast<std::int32_t>(largest.size() - 1);
    }
  }
  ForEachLevel(run, *run.replay.holdings, place_of, largest.size(),
               [&](std::size_t place, Nanos from, Nanos to, Bytes bytes) {
                 ForEachOverlap(timeline, from, to, [&](std::size_t i, double share) {
                   largest[place].means[i] += static_cast<double>(bytes) * share;
                 });
               });
  return largest;
}

}  // namespace

std::vector<HeldLevel> HeldBytes(const RunResult& run, const Holdings& holdings,
                                 std::span<const RequestGroup> groups) {
  const Nanos warmup = run.config.warmup;
  std::vector<HeldLevel> levels(groups.size());
  ForEachLevel(run, holdings, GroupOfEachRequest(run, groups), groups.size(),
               [&](std::size_t group, Nanos from, Nanos to, Bytes bytes) {
                 if (to <= warmup) return;
                 from = std::max(from, warmup);
                 HeldLevel& level = levels[group];
                 level.mean += static_cast<double>(bytes) * static_cast<double>(to - from);
                 if (bytes > level.peak) level = {level.mean, bytes, from};
               });
  for (HeldLevel& level : levels) {
    if (level.peak > 0) level.mean /= static_cast<double>(run.replay.total.end - warmup);
  }
  return levels;
}

std::vector<HeldOverTime> TenantsOverTime(const RunResult& run, std::size_t most) {
  return LargestOverTime(run, GroupsByTenant(*run.trace), most);
}

std::vector<HeldOverTime> PrioritiesOverTime(const RunResult& run, std::size_t most) {
  return LargestOverTime(run, GroupsByPriority(*run.trace), most);
}

}  // namespace kvsim::internal
