#include "study/fit/candidates.h"

#include <algorithm>
#include <memory>
#include <tuple>
#include <utility>

#include "absl/strings/str_format.h"
#include "base/fail.h"
#include "base/quantity.h"
#include "settings/prefill.h"
#include "settings/rows.h"
#include "study/batch/grid.h"
#include "study/batch/paged_model.h"
#include "study/deployment/deployment.h"

namespace kvsim::internal {
namespace {

FactorRange StepTimeRange(const RunSummary& run, std::optional<double> error) {
  if (error) return {.low = 1 - *error, .high = 1 + *error};
  if (!run.clock.expected_range) return {};
  const FactorRange& steps = run.clock.expected_range->tpot;
  return {.low = std::min(1.0, steps.low), .high = std::max(1.0, steps.high)};
}

void TakePilot(Attempt attempt, const FitQuery& query, const Goal& goal, Contestant& one) {
  goal.Assess(attempt);  // refuses an unknown metric before any search
  one.row.reason = attempt.error;
  if (!attempt.run) return;
  one.pilot = *std::move(attempt.run);
  one.row.starts = true;
  one.row.block_bytes = one.pilot.pool.block_bytes;
  one.row.reason = goal.WhyHopeless(one.pilot);
  one.is_hopeless = !one.row.reason.empty();
  one.range = StepTimeRange(one.pilot, query.clock_error);
  one.target.AimBy(one.pilot);
}

// `settings` state no pool. Empty if the GPU has room for `pool`, or is not known.
std::string WhyPastTheGpu(Settings settings, const PoolSummary& pool, const Policies& policies,
                          ModelCache* models) {
  if (!settings.Has(kSetting.gpu) && !settings.Has(kSetting.gpu_memory)) return "";
  const Bytes needed = pool.bytes.value_or(0);
  const std::string lead =
      absl::StrFormat("a pool of %s does not fit the GPU", FormatBytes(needed));
  try {
    settings.Set(kSetting.max_model_len, "auto");
    const Bytes room = Deploy(settings, 1, policies, models).pool_bytes.value_or(0);
    if (needed <= room) return "";
    return absl::StrFormat(
        "%s, which has room for %s; add replicas or tensor parallelism, or take a larger GPU", lead,
        FormatBytes(room));
  } catch (const Error& error) {
    return lead + ": " + error.what();
  }
}

// The same, of either side of `run`.
std::string WhyPastTheGpu(const Job& job, const RunSummary& run, const Policies& policies) {
  std::string why = WhyPastTheGpu(job.settings, run.pool, policies, job.models.get());
  if (!why.empty() || !run.prefill) return why;
  why = WhyPastTheGpu(PrefillSide(job.settings), run.prefill->pool, policies, job.models.get());
  return why.empty() ? why : "on the prefill side, " + why;
}

void FillRow(const PriceList& prices, const Policies& policies, Contestant& one) {
  if (!one.search) return;
  FitCandidate& row = one.row;
  row.value = one.search->Answer();
  if (!row.value) {
    row.reason = one.search->WhyNoAnswer(row.block_bytes);
    return;
  }
  const RunSummary& run = one.search->run();
  row.gpus = run.deployment.gpus;
  row.cost_per_hour = prices.CostPerHour(run);
  if (SoughtBy(one.target.setting) == Sought::kPool) {
    one.past_the_gpu = WhyPastTheGpu(one.target.job, run, policies);
  }
}

// Lower is better. Where the load is sought, cost is for each unit of it.
auto RankOf(const Contestant& one) {
  const FitCandidate& row = one.row;
  if (!row.value || !one.search) return std::tuple(row.starts ? 1 : 2, 0.0, 0.0);
  const Sought sought = SoughtBy(one.target.setting);
  const auto gpus = static_cast<double>(row.gpus.value_or(0));
  const double cost = row.cost_per_hour.value_or(gpus) / (sought == Sought::kLoad ? *row.value : 1);
  const auto pool = static_cast<double>(one.search->run().pool.bytes.value_or(0));
  return std::tuple(0, cost, sought == Sought::kPool ? pool : gpus);
}

}  // namespace

std::vector<Contestant> StartContestants(TraceSource& trace, const Sweep& sweep,
                                         const FitQuery& query, const Goal& goal,
                                         const BatchOptions& options) {
  std::vector<Contestant> all;
  std::vector<std::size_t> piloted;
  std::vector<Job> pilots;
  const auto models = std::make_shared<ModelCache>();
  for (Settings& settings : Combinations(sweep)) {
    Contestant& one = all.emplace_back();
    one.row.varied = VariedIn(settings, sweep);
    Job job{.trace = trace.For(settings), .settings = std::move(settings), .models = models};
    if (std::ranges::count(sweep.axes, kSetting.block_size.name, &Sweep::Axis::name) > 0) {
      one.row.reason = BlockSizeRefusal(job, options.replay.policies);
      if (!one.row.reason.empty()) continue;
    }
    try {
      one.target = FitTarget::For(query.find, std::move(job), options.replay.policies);
      pilots.push_back(one.target.JobAt(one.target.dial.start));
      piloted.push_back(all.size() - 1);
    } catch (const Error& error) {
      one.row.reason = error.what();
    }
  }
  std::vector<Attempt> attempts = RunBatch(pilots, options);
  for (std::size_t i = 0; i < piloted.size(); ++i) {
    TakePilot(std::move(attempts[i]), query, goal, all[piloted[i]]);
  }
  if (std::ranges::none_of(all, [](const Contestant& one) { return one.row.starts; })) {
    Fail("%s", all[0].row.reason);
  }
  return all;
}

bool SearchContestants(std::vector<Contestant>& all, const Goal& goal, int repeats,
                       bool at_slow_end, const BatchOptions& options) {
  std::vector<ValueSearch*> searches;
  for (Contestant& one : all) {
    if (!one.row.starts || one.is_hopeless) continue;
    searches.push_back(
        &one.search.emplace(one.target, goal, at_slow_end ? one.range.high : 1, repeats));
  }
  RunSearches(searches, options);
  return std::ranges::any_of(searches, [](auto* search) { return search->Answer().has_value(); });
}

void RankContestants(std::vector<Contestant>& all, const PriceList& prices,
                     const Policies& policies) {
  for (Contestant& one : all) FillRow(prices, policies, one);
  // A pool that its GPU cannot hold is an answer only for want of a better one.
  const auto is_deployable = [](const Contestant& one) {
    return one.row.value && one.past_the_gpu.empty();
  };
  if (std::ranges::any_of(all, is_deployable)) {
    for (Contestant& one : all) {
      if (one.past_the_gpu.empty()) continue;
      one.row = {.varied = one.row.varied, .reason = one.past_the_gpu, .starts = true};
    }
  }
  std::ranges::stable_sort(all, {}, RankOf);
}

}  // namespace kvsim::internal
