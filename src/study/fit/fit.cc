#include "kvsim/fit.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "base/fail.h"
#include "base/quantity.h"
#include "settings/rows.h"
#include "study/batch/command_line.h"
#include "study/batch/grid.h"
#include "study/batch/runs.h"
#include "study/fit/candidates.h"
#include "study/fit/fit_json.h"
#include "study/metric/metric_text.h"
#include "study/metric/summary_json.h"

namespace kvsim {

using namespace internal;

namespace {

FitQuery CheckedQuery(FitQuery query, const Sweep& sweep) {
  query.find = absl::StrReplaceAll(query.find, {{"--", ""}, {"_", "-"}});
  if (std::ranges::count(sweep.axes, query.find, &Sweep::Axis::name) > 0) {
    Fail("fit looks for --%s, so it takes no list of it; kvsim compare does", query.find);
  }
  CheckRepeats(query.repeats);
  return query;
}

// A condition on a metric that no run has is a mistake, and not a search that failed.
void RefuseNullMetrics(const std::vector<Contestant>& all, const Goal& goal) {
  std::vector<FitProbe> probes;
  for (const Contestant& one : all) {
    if (one.search) std::ranges::move(one.search->Probes(), std::back_inserter(probes));
  }
  for (std::size_t i = 0; !probes.empty() && i < goal.conditions().size(); ++i) {
    if (std::ranges::none_of(probes, [&](auto& probe) { return probe.metrics[i].has_value(); })) {
      Fail("%s", WhyNull(goal.conditions()[i].metric));
    }
  }
}

// The knife-edges over the range of step time. `search` has that at `fit.planned_slowdown`.
void AddKnifeEdges(const Contestant& first, const ValueSearch& search, const Goal& goal,
                   const BatchOptions& options, FitFindings& fit) {
  FitTarget target = first.target;
  if (const auto edge = search.KnifeEdge()) target.dial.start = *edge / target.unit;
  std::map<double, ValueSearch> others;
  std::vector<ValueSearch*> searches;
  for (const double slowdown : {first.range.low, 1.0, first.range.high}) {
    if (slowdown == fit.planned_slowdown) continue;
    const auto [place, is_new] = others.try_emplace(slowdown, target, goal, slowdown, std::nullopt);
    if (is_new) searches.push_back(&place->second);
  }
  RunSearches(searches, options);
  const auto edge_at = [&](double slowdown) {
    return (slowdown == fit.planned_slowdown ? search : others.at(slowdown)).KnifeEdge();
  };
  fit.knife_edge = edge_at(1);
  if (others.empty()) return;
  fit.clock = {.low = first.range.low,
               .high = first.range.high,
               .faster = edge_at(first.range.low),
               .slower = edge_at(first.range.high)};
}

// A pool that cannot hold the model's longest request starts only with a lower length limit.
std::string FlagsOfAnswer(const Contestant& first, double value, const RunSummary& run) {
  Json flags = ToJson(first.row.varied);
  flags[first.target.setting] = NumberJson(value);
  if (run.pool.max_model_len < first.pilot.pool.max_model_len) {
    flags[kSetting.max_model_len.name] = run.pool.max_model_len;
  }
  return ShellFlags(flags);
}

std::string FitCommandLine(const Sweep& sweep, const FitQuery& query, const TraceSummary& trace) {
  Json flags = GivenFlags(sweep);
  flags["find"] = query.find;
  if (query.repeats != FitQuery().repeats) flags["repeats"] = query.repeats;
  if (query.clock_error) flags["clock-error"] = *query.clock_error;
  flags["allow"] = query.allow;
  for (const auto& [gpu, price] : query.gpu_prices) {
    flags["gpu-price"].push_back(gpu + "=" + ExactReal(price));
  }
  flags["require"] = query.require;
  return ShellCommand("fit", trace.files, flags);
}

}  // namespace

FitResult Fit(TraceSource trace, const Sweep& candidates, const FitQuery& query,
              const BatchOptions& options) {
  const FitQuery checked = CheckedQuery(query, candidates);
  const Goal goal(SoughtBy(checked.find), checked);
  const PriceList prices(checked.gpu_prices);
  std::vector<Contestant> all = StartContestants(trace, candidates, checked, goal, options);
  for (const Contestant& one : all) {
    if (one.row.starts) prices.CostPerHour(one.pilot);  // refuses a missing price before any search
  }

  // To say that nothing passes would be as wrong as to hide the doubt, if it may well pass.
  const bool is_uncertain = std::ranges::any_of(all, [](auto& one) { return one.range.high > 1; });
  const bool holds_if_slow = SearchContestants(all, goal, checked.repeats, true, options);
  if (!holds_if_slow) RefuseNullMetrics(all, goal);
  if (!holds_if_slow && is_uncertain) SearchContestants(all, goal, checked.repeats, false, options);
  RankContestants(all, prices, options.replay.policies);

  const Contestant& first = all[0];
  FitResult result;
  FitFindings& fit = result.findings = {.find = checked.find,
                                        .require = goal.conditions(),
                                        .repeats = checked.repeats,
                                        .planned_slowdown = holds_if_slow ? first.range.high : 1,
                                        .past_the_gpu = first.past_the_gpu};
  for (const Contestant& one : all) fit.candidates.push_back(one.row);
  if (first.search) {
    fit.probes = first.search->Probes();
    fit.next_worse = first.search->NextWorse();
    AddKnifeEdges(first, *first.search, goal, options, fit);
    if (first.row.value) {
      fit.run = first.search->run();
      fit.flags = FlagsOfAnswer(first, *first.row.value, *fit.run);
      result.answer = first.target.JobAt(*first.row.value / first.target.unit);
    }
  }
  const RunSummary& run = fit.run ? *fit.run : first.pilot;
  fit.trace = run.trace;
  fit.warnings = run.warnings;
  if (!fit.run) {  // the pilot's load is not the user's, so neither are its alerts
    fit.warnings.erase(fit.warnings.begin(), fit.warnings.begin() + std::ssize(run.alerts));
  } else if (!holds_if_slow) {
    fit.warnings.insert(
        fit.warnings.begin(),
        absl::StrFormat("the answer holds only if steps are as fast as predicted: real ones may "
                        "take %.3g times as long, and then no value passes; see kvsim calibrate",
                        first.range.high));
  }

  result.summary = FitJson(fit, run, candidates);
  result.command = FitCommandLine(candidates, checked, run.trace);
  if (options.timelines) AddTimelines(result, options);
  return result;
}

FitResult Fit(TraceSource trace, const Settings& settings, const FitQuery& query,
              const BatchOptions& options) {
  return Fit(std::move(trace), Sweep{.fixed = settings}, query, options);
}

void AddTimelines(FitResult& result, const BatchOptions& options) {
  if (result.answer) result.timeline = RunForTimeline(*result.answer, options.replay);
}

}  // namespace kvsim
