#include "kvsim/compare.h"

#include <algorithm>
#include <memory>
#include <span>
#include <utility>

#include "absl/strings/str_format.h"
#include "base/fail.h"
#include "settings/rows.h"
#include "study/batch/command_line.h"
#include "study/batch/grid.h"
#include "study/batch/parallel.h"
#include "study/batch/runs.h"
#include "study/compare/block_sizes.h"
#include "study/compare/caveats.h"
#include "study/compare/compare_json.h"
#include "study/compare/measures.h"
#include "study/compare/upgrade.h"
#include "study/compare/verdict.h"
#include "study/deployment/deployment.h"

namespace kvsim {

using namespace internal;

namespace {

void MeasureSpread(std::span<const Attempt> attempts, ComparedRun& row) {
  for (const Measure& measure : Measures()) {
    row.spread.emplace(measure.metric, SpreadOf(attempts, measure.metric));
  }
  for (const char* metric : {"ledger.mean.waste_fraction", "kv_cache_usage.peak"}) {
    row.spread.emplace(metric, SpreadOf(attempts, metric));
  }
}

// Fills in each row's run or its error, and its spread where it is repeated.
void RunRows(const std::vector<Job>& jobs, int repeats, const BatchOptions& options,
             std::vector<ComparedRun>& rows) {
  const auto repeats_of = [&](std::size_t row) {
    return repeats == 0 && row == 0 ? kUsualRepeats : repeats;
  };
  std::vector<Job> batch;
  for (std::size_t i = 0; i < jobs.size(); ++i) AddWithRepeats(jobs[i], repeats_of(i), batch);
  std::vector<Attempt> attempts = RunBatch(batch, options);

  std::span<Attempt> rest = attempts;
  for (std::size_t i = 0; i < jobs.size(); ++i) {
    const std::span<Attempt> own = rest.first(1 + repeats_of(i));
    rest = rest.subspan(own.size());
    if (own[0].run && own.size() > 1) MeasureSpread(own, rows[i]);
    rows[i].run = std::move(own[0].run);
    rows[i].error = own[0].error;
  }
  const auto first = std::ranges::find_if(rows, [](auto& row) { return row.run.has_value(); });
  if (first == rows.end()) Fail("%s", rows[0].error);
  if (first->spread.empty()) {  // it stands in for a first row that could not start
    batch.clear();
    AddWithRepeats(jobs[first - rows.begin()], kUsualRepeats, batch);
    MeasureSpread(RunBatch(batch, options), *first);
  }
}

// A warning that only some rows have is left with them.
std::vector<std::string> CommonWarnings(std::span<const ComparedRun> rows) {
  std::optional<std::vector<std::string>> common;
  for (const ComparedRun& row : rows) {
    if (!row.run) continue;
    const std::vector<std::string>& own = row.run->warnings;
    if (!common) common = own;
    std::erase_if(*common, [&](auto& warning) { return std::ranges::count(own, warning) == 0; });
  }
  return common.value_or(std::vector<std::string>());
}

// The settings of `sweep` without its lists.
Settings WithoutLists(Sweep sweep) {
  for (const Sweep::Axis& axis : sweep.axes) sweep.fixed.Unset(axis.name);
  return std::move(sweep.fixed);
}

// The values that the sweep's axes have in the deployment of `job`, if it makes one.
std::vector<Varied> Unchanged(Job job, Sweep sweep, const Policies& policies) {
  Settings& settings = job.settings;
  try {
    const Deployment deployment = Deploy(settings, 1, policies, job.models.get());
    settings.Set(kSetting.block_size, DescribePool(deployment, settings).block_size);
  } catch (const Error&) {
    return {};  // it takes one of the listed values to make a deployment
  }
  std::erase_if(sweep.axes, [&](const Sweep::Axis& axis) { return !settings.Has(axis.name); });
  return VariedIn(settings, sweep);
}

}  // namespace

CompareResult Compare(TraceSource trace, Sweep sweep, int repeats, const BatchOptions& options) {
  const Policies& policies = options.replay.policies;
  const Job unlisted{.settings = WithoutLists(sweep), .models = std::make_shared<ModelCache>()};
  if (sweep.axes.empty()) AddUsualBlockSizes(unlisted, policies, sweep);
  CompareResult result;
  std::vector<Job>& jobs = result.rows;
  Comparison& comparison = result.comparison;
  for (Settings& settings : Combinations(sweep)) {
    comparison.runs.push_back({.varied = VariedIn(settings, sweep)});
    jobs.push_back(
        {.trace = trace.For(settings), .settings = std::move(settings), .models = unlisted.models});
  }
  const std::optional<Tokens> held_at = HoldPoolBytes(jobs, policies);

  RunRows(jobs, repeats, options, comparison.runs);
  NameByBlockSizeUsed(comparison.runs, jobs);
  MarkRuns(jobs, policies, comparison.runs);
  comparison.repeats = repeats;
  comparison.warnings = CommonWarnings(comparison.runs);
  // Memory that no client misses is no reason to stay on an old release.
  const VerdictOptions judging{.unchanged = Unchanged(unlisted, sweep, policies),
                               .weighs_memory = !ComparesReleases(comparison)};
  comparison.verdict = VerdictOn(comparison.runs, judging);
  comparison.verdict.by_gpus = VerdictsByGpus(comparison.runs, judging);
  if (const std::string doubt = DoubtOnSharing(*jobs[0].trace, comparison); !doubt.empty()) {
    comparison.verdict.text += " " + doubt;
  }
  comparison.notes = CaveatsOn(comparison.runs);
  if (held_at) {
    comparison.notes.push_back(absl::StrFormat(
        "The pool is held equal in bytes across block sizes: --num-gpu-blocks-override counts "
        "blocks of %d tokens, as in the first row.",
        *held_at));
  }
  ExplainUpgrade(jobs, comparison);

  result.summary = CompareJson(comparison, jobs, sweep);
  Json flags = GivenFlags(sweep);
  if (repeats > 0) flags["repeats"] = repeats;
  result.command = ShellCommand("compare", jobs[0].trace->files, flags);
  if (options.timelines) AddTimelines(result, options);
  return result;
}

// Of the best row, and of the first few that started.
void AddTimelines(CompareResult& result, const BatchOptions& options) {
  constexpr std::size_t kMostDrawn = 16;
  const Comparison& comparison = result.comparison;
  RowList rows = comparison.verdict.best;
  rows.resize(std::min<std::size_t>(rows.size(), 1));
  for (std::size_t row = 0; row < comparison.runs.size() && rows.size() < kMostDrawn; ++row) {
    if (comparison.runs[row].run && std::ranges::count(rows, row) == 0) rows.push_back(row);
  }
  std::vector<RunResult> runs(rows.size());
  ParallelFor(rows.size(), options.threads, [&](std::size_t i) {
    runs[i] = RunForTimeline(result.rows[rows[i]], options.replay);
  });
  for (std::size_t i = 0; i < rows.size(); ++i) result.timelines[rows[i]] = std::move(runs[i]);
}

}  // namespace kvsim
