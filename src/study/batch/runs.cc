#include "study/batch/runs.h"

#include <algorithm>
#include <mutex>
#include <utility>

#include "base/fail.h"
#include "base/quantity.h"
#include "settings/rows.h"
#include "study/batch/command_line.h"
#include "study/batch/parallel.h"
#include "study/metric/summary_json.h"
#include "study/run/simulate.h"

namespace kvsim {

using namespace internal;

Job internal::Repeat(Job job, int repeat) {
  if (repeat == 0) return job;
  if (job.settings.Get(kSetting.jitter) == 0) job.settings.Set(kSetting.jitter, "1ms");
  job.settings.Set(kSetting.seed, job.settings.Get(kSetting.seed) ^ repeat);
  return job;
}

void internal::CheckRepeats(int repeats) {
  if (repeats < 0 || repeats > kMaxRepeats) Fail("repeats must be from 0 to %d", kMaxRepeats);
}

void internal::AddWithRepeats(const Job& job, int repeats, std::vector<Job>& batch) {
  constexpr std::size_t kMostRuns = 50'000;
  CheckRepeats(repeats);
  for (int repeat = 0; repeat <= repeats; ++repeat) batch.push_back(Repeat(job, repeat));
  if (batch.size() > kMostRuns) {
    Fail("that makes over %s; use shorter lists or fewer repeats", FormatCount(kMostRuns, "run"));
  }
}

Attempt internal::TryJob(const Job& job, ReplayOptions options) {
  options.max_intervals = 1;  // a summary has no timeline
  try {
    return {.run = Simulate(job, options).metrics};
  } catch (const Error& error) {
    return {.error = error.what()};
  }
}

JobResult RunJob(const Job& job, ReplayOptions options) {
  const Attempt attempt = TryJob(job, std::move(options));
  return {.summary = attempt.run ? ToJson(*attempt.run) : Json(), .error = attempt.error};
}

RunResult internal::RunForTimeline(const Job& job, ReplayOptions options) {
  options.timeline_peaks = true;
  RunResult run = Simulate(job, options);
  run.summary = ToJson(run.metrics);
  return run;
}

std::vector<Attempt> internal::RunBatch(const std::vector<Job>& batch,
                                        const BatchOptions& options) {
  for (std::size_t i = 0; options.on_diagnostic && i < batch.size(); ++i) {
    options.on_diagnostic(
        ShellCommand("run", batch[i].trace->files, GivenFlags(batch[i].settings)));
  }
  std::vector<Attempt> results(batch.size());
  if (options.executor) {
    const std::vector<JobResult> documents = options.executor(batch);
    if (documents.size() != batch.size()) {
      Fail("the executor gave %d results for %d jobs", documents.size(), batch.size());
    }
    for (std::size_t i = 0; i < batch.size(); ++i) {
      results[i].error = documents[i].error;
      if (!documents[i].summary.is_null()) results[i].run = SummaryFromJson(documents[i].summary);
    }
    return results;
  }
  std::mutex progress;
  std::size_t done = 0;
  ParallelFor(batch.size(), options.threads, [&](std::size_t i) {
    results[i] = TryJob(batch[i], options.replay);
    const std::lock_guard lock(progress);
    if (options.on_progress) options.on_progress(++done, batch.size());
  });
  return results;
}

std::optional<Spread> internal::SpreadOf(std::span<const Attempt> attempts,
                                         std::string_view metric) {
  std::vector<double> values;
  for (const Attempt& attempt : attempts) {
    const auto value = attempt.run ? NumberAt(*attempt.run, metric) : std::nullopt;
    if (!value) return std::nullopt;
    values.push_back(*value);
  }
  const auto [min, max] = std::ranges::minmax(values);
  double excess = 0;  // so that the mean of equal values is exact
  for (const double value : values) excess += value - min;
  return Spread{.min = min, .mean = min + excess / static_cast<double>(values.size()), .max = max};
}

}  // namespace kvsim
