// Many runs over one trace: jittering them, running them, and measuring the spread.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "kvsim/batch.h"

namespace kvsim::internal {

// The repeats that give a spread where the user asked for none.
inline constexpr int kUsualRepeats = 5;

// Repeat 0 is `job` itself. In each other, arrivals move by under a millisecond.
Job Repeat(Job job, int repeat);

// Throws Error unless that many are allowed.
void CheckRepeats(int repeats);

// Appends `job`, and then its jittered repeats. Throws Error if the batch grows too large.
void AddWithRepeats(const Job& job, int repeats, std::vector<Job>& batch);

// What came of a Job.
struct Attempt {
  std::optional<RunSummary> run;  // absent if it threw an Error
  std::string error;              // that Error's message
};

Attempt TryJob(const Job& job, ReplayOptions options);

// On local threads, or through the executor.
std::vector<Attempt> RunBatch(const std::vector<Job>& batch, const BatchOptions& options);

// Replays `job` with all that a page needs to draw it. Throws Error.
RunResult RunForTimeline(const Job& job, ReplayOptions options);

// Nothing if a run failed or the metric is null in one. Throws Error for an unknown metric.
std::optional<Spread> SpreadOf(std::span<const Attempt> attempts, std::string_view metric);

}  // namespace kvsim::internal
