#include "study/batch/runs.h"

#include <algorithm>
#include <cmath>
#include <mutex>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/fail.h"
#include "base/quantity.h"
#include "study/batch/parallel.h"
#include "study/metric/metric_text.h"

namespace kvsim {

using namespace internal;

Job internal::Repeat(Job job, int repeat) {
  if (repeat == 0) return job;
  if (job.settings.Int("jitter") == 0) job.settings.Set("jitter", "1ms");
  job.settings.Set("seed", absl::StrCat(job.settings.Int("seed") ^ repeat));
  return job;
}

void internal::AddWithRepeats(const Job& job, int repeats, std::vector<Job>& batch) {
  constexpr std::size_t kMostRuns = 50'000;
  if (repeats < 0 || repeats > kMaxRepeats) Fail("repeats must be from 0 to %d", kMaxRepeats);
  for (int repeat = 0; repeat <= repeats; ++repeat) batch.push_back(Repeat(job, repeat));
  if (batch.size() > kMostRuns) {
    Fail("that makes over %s; use shorter lists or fewer repeats", FormatCount(kMostRuns, "run"));
  }
}

JobResult RunJob(const Job& job, ReplayOptions options) {
  options.max_intervals = 1;  // a summary has no timeline
  try {
    return {.summary = Run(job.trace, job.settings, options).summary};
  } catch (const Error& error) {
    return {.error = error.what()};
  }
}

std::vector<JobResult> internal::RunBatch(const std::vector<Job>& batch,
                                          const BatchOptions& options) {
  if (options.executor) {
    std::vector<JobResult> results = options.executor(batch);
    if (results.size() != batch.size()) {
      Fail("the executor gave %d results for %d jobs", results.size(), batch.size());
    }
    return results;
  }
  std::vector<JobResult> results(batch.size());
  std::mutex progress;
  std::size_t done = 0;
  ParallelFor(batch.size(), options.threads, [&](std::size_t i) {
    results[i] = RunJob(batch[i], options.replay);
    const std::lock_guard lock(progress);
    if (options.on_progress) options.on_progress(++done, batch.size());
  });
  return results;
}

std::optional<Spread> internal::SpreadOf(std::span<const JobResult> runs, std::string_view metric) {
  std::vector<double> values;
  for (const JobResult& run : runs) {
    const auto value = run.summary.is_null() ? std::nullopt : NumberAt(run.summary, metric);
    if (!value) return std::nullopt;
    values.push_back(*value);
  }
  const auto [min, max] = std::ranges::minmax(values);
  double excess = 0;  // so that the mean of equal values is exact
  for (const double value : values) excess += value - min;
  return Spread{.min = min, .mean = min + excess / static_cast<double>(values.size()), .max = max};
}

Json internal::ToJson(const Spread& spread) {
  return {{"min", spread.min}, {"mean", spread.mean}, {"max", spread.max}};
}

}  // namespace kvsim
