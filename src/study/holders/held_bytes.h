// The bytes that groups of requests hold, from a replay's holdings.
#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <vector>

#include "kvsim/run.h"
#include "study/holders/groups.h"

namespace kvsim::internal {

struct HeldLevel {
  double mean = 0;
  Bytes peak = 0;
  Nanos peak_time = 0;  // when it was first reached
};

// The mean and the peak of each of `groups` after the warm-up.
// REQUIRES: every request is in one group.
std::vector<HeldLevel> HeldBytes(const RunResult& run, const Holdings& holdings,
                                 std::span<const RequestGroup> groups);

struct HeldOverTime {
  std::string name;
  double mean = 0;            // after the warm-up
  std::vector<double> means;  // in each interval of the timeline
};

// The `most` groups that hold the most, and then the others as one. Empty if there are not several
// groups, or the replay has no holdings.
std::vector<HeldOverTime> TenantsOverTime(const RunResult& run, std::size_t most);
std::vector<HeldOverTime> PrioritiesOverTime(const RunResult& run, std::size_t most);

}  // namespace kvsim::internal
