#include "study/batch/runs.h"

#include <algorithm>
#include <cmath>
#include <mutex>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/fail.h"
#include "base/quantity.h"
#include "settings/table.h"
#include "study/batch/metric_text.h"
#include "study/batch/parallel.h"

namespace kvsim {

std::vector<Settings> Combinations(const Sweep& sweep) {
  std::vector<Settings> cells = {sweep.fixed};
  for (const Sweep::Axis& axis : sweep.axes) {
    if (cells.size() * axis.values.size() > kMaxGridCells) {
      Fail("the lists make over %s; shorten them", FormatCount(kMaxGridCells, "combination"));
    }
    for (const Settings& cell : std::exchange(cells, {})) {
      for (const std::string& value : axis.values) cells.emplace_back(cell).Set(axis.name, value);
    }
  }
  return cells;
}

Json VariedIn(const Settings& settings, const Sweep& sweep) {
  Json varied = Json::object();
  if (sweep.axes.empty()) return varied;
  const Json all = settings.ToJson();
  for (const Sweep::Axis& axis : sweep.axes) varied[axis.name] = all.at(axis.name);
  return varied;
}

std::string VariedText(std::string_view name, const Json& value) {
  if (value.is_string()) return value;
  if (value.is_boolean()) return value.dump();
  const double number = value;
  if (SettingNamed(name).type == SettingType::kSize) {
    const ByteUnit unit = UnitFor(number);
    if (std::fmod(4 * number, unit.bytes) == 0) {
      return absl::StrFormat("%s%s", NumberJson(number / unit.bytes).dump(), unit.name);
    }
  }
  return (value.is_number_float() ? NumberJson(number) : value).dump();
}

std::string VariedLabel(const Json& varied) {
  std::vector<std::string> parts;
  for (const auto& [name, value] : varied.items()) {
    parts.push_back(name + "=" + VariedText(name, value));
  }
  return absl::StrJoin(parts, " ");
}

Job Repeat(Job job, int repeat) {
  if (repeat == 0) return job;
  if (job.settings.Int("jitter") == 0) job.settings.Set("jitter", "1ms");
  job.settings.Set("seed", absl::StrCat(job.settings.Int("seed") ^ repeat));
  return job;
}

void AddWithRepeats(const Job& job, int repeats, std::vector<Job>& batch) {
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

std::vector<JobResult> RunBatch(const std::vector<Job>& batch, const BatchOptions& options) {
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

std::optional<Spread> SpreadOf(std::span<const JobResult> runs, std::string_view metric) {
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

Json ToJson(const Spread& spread) {
  return {{"min", spread.min}, {"mean", spread.mean}, {"max", spread.max}};
}

}  // namespace kvsim
