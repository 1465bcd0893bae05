#include "kvsim/run.h"

#include <algorithm>
#include <cstddef>
#include <initializer_list>
#include <memory>
#include <optional>
#include <ranges>
#include <utility>

#include "absl/strings/str_format.h"
#include "base/fail.h"
#include "base/quantity.h"
#include "engine/cluster/fleet.h"
#include "kvsim/version.h"
#include "settings/rows.h"
#include "study/deployment/deployment.h"
#include "study/deployment/step_time.h"
#include "study/holders/groups.h"
#include "study/metric/summary_json.h"
#include "study/observed/observed.h"
#include "study/run/idle_settings.h"
#include "study/run/miss_cure.h"
#include "study/run/remarks.h"
#include "study/run/sides.h"
#include "study/run/simulate.h"
#include "study/run/summary.h"
#include "study/trace/stats.h"
#include "study/trace/workload.h"

namespace kvsim {

using namespace internal;

namespace {

Tokens LongestRequest(const Trace& trace) {
  Tokens longest = 0;
  for (const Request& request : trace.requests) {
    longest = std::max(longest, Tokens{request.prompt} + request.output);
  }
  return longest;
}

ReplayOptions WithUnknownFreeBytes(ReplayOptions options, const EngineConfig& config) {
  if (config.cache.blocks && config.SideOf(0).cache.blocks) return options;
  options.on_step = [&config, on_step = std::move(options.on_step)](StepRecord step) {
    if (!config.SideOf(step.replica).cache.blocks) step.ledger[kFree] = kNever;
    on_step(step);
  };
  return options;
}

// Of an engine that is not vLLM, only the rules in docs/policies.md are followed.
std::string EngineFollowed(const Settings& settings, const Deployment& deployment) {
  const std::string& admission = settings.Get(kSetting.admission);
  return absl::StrFormat(
      "%s%s", deployment.release.Followed(),
      admission == deployment.release.profile->engine && !deployment.release.version.empty()
          ? ""
          : " with " + admission + " admission");
}

// Each remark once, where it first comes.
std::vector<std::string> Joined(std::initializer_list<std::vector<std::string>> lists) {
  std::vector<std::string> all;
  for (const std::string& remark : std::views::join(lists)) {
    if (std::ranges::count(all, remark) == 0) all.push_back(remark);
  }
  return all;
}

SideSummary DescribeSide(const Side& side) {
  SideSummary summary = {.replicas = static_cast<int>(side.settings.Get(kSetting.replicas)),
                         .gpus = GpusOf(side.settings),
                         .model = DescribeModel(side.deployment)};
  summary.pool = DescribePool(side.deployment, side.settings);
  return summary;
}

RunSummary Summarize(const RunResult& run, const Sides& sides, const RunStats& stats) {
  const auto& [settings, deployment] = sides.main;
  const Trace& trace = *run.trace;
  RunSummary summary;
  summary.version = Version();
  summary.engine = EngineFollowed(settings, deployment);
  summary.trace = TraceOrigin(trace);
  summary.model = DescribeModel(deployment);
  summary.deployment.gpus = GpusOf(settings);
  summary.pool = DescribePool(deployment, settings);
  if (sides.prefill) {
    summary.prefill = DescribeSide(*sides.prefill);
    summary.decode = DescribeSide(sides.main);
    summary.deployment.gpus += summary.prefill->gpus;
  }
  summary.clock = DescribeStepTime(deployment, settings);
  summary.alerts = AlertsOf(run, stats);
  summary.warnings =
      Joined({summary.alerts, settings.warnings(), trace.warnings, deployment.warnings,
              FleetWarnings(run), LoraWarnings(run, settings), IdleSettingWarnings(sides)});
  const Side& first = sides.prefill ? *sides.prefill : sides.main;
  summary.assumptions =
      Joined({trace.assumptions, summary.model.notes, sides.assumptions,
              PolicyAssumptions(run, run.config.SideOf(0), first.deployment.admission),
              PolicyAssumptions(run, run.config, deployment.admission)});
  AddMetrics(run, stats, summary);
  summary.settings = settings;
  summary.cure = LargestCurableMiss(run, summary);
  return summary;
}

// The job's trace is shaped already. The outcomes go to `packed`, if it is not null.
RunResult SimulateShaped(const Job& job, ReplayOptions options, PackedOutcomes* packed) {
  const Settings& settings = job.settings;
  const std::optional<Slo> slo =
      settings.Has(kSetting.slo) ? std::optional(Slo(settings.Get(kSetting.slo))) : std::nullopt;
  RunResult run{.trace = job.trace};
  const Sides sides =
      DeploySides(settings, LongestRequest(*run.trace), options.policies, job.models.get());
  run.config = sides.config;
  if (run.trace->clock == TraceClock::kPaced) run.config.clients.ignore_arrival_times = false;
  if (options.on_step) options = WithUnknownFreeBytes(std::move(options), run.config);
  run.config.misses = settings.Get(kSetting.misses) && run.trace->knows_sharing;
  options.holders = settings.Find(kSetting.holders).value_or(NamesHolders(*run.trace));
  if (settings.Has(kSetting.observed)) options.max_intervals = kObservedIntervals;
  run.replay = packed != nullptr ? ReplayPacked(*run.trace, run.config, options, *packed)
                                 : ReplayTrace(*run.trace, run.config, options);
  const RunStats stats =
      packed != nullptr ? MeasureRequests(run, slo, *packed) : MeasureRequests(run, slo);
  if (run.config.warmup > 0 && stats.total.measured.requests == 0) {
    Fail("--warmup %s leaves no request to measure: the last is sent at %s",
         settings.ToText(kSetting.warmup), FormatDuration(stats.total.all.last_sent));
  }
  run.metrics = Summarize(run, sides, stats);
  if (settings.Has(kSetting.observed)) CompareWithObserved(run);
  return run;
}

}  // namespace

RunResult internal::Simulate(const Job& job, ReplayOptions options) {
  Job shaped = job;
  shaped.trace = ShapeForReplay(job.trace, job.settings);
  return SimulateShaped(shaped, std::move(options), nullptr);
}

RunResult internal::RunWithoutOutcomes(Trace trace, const Settings& settings,
                                       const ReplayOptions& options, std::size_t fewest_packed) {
  const Job job = {
      .trace = std::make_shared<const Trace>(ShapeForReplay(std::move(trace), settings)),
      .settings = settings};
  const std::vector<Request>& requests = job.trace->requests;
  std::optional<PackedOutcomes> packed;
  // The comparison with an engine's metrics reads Replay::outcomes.
  if (requests.size() >= fewest_packed && !settings.Has(kSetting.observed))
    packed.emplace(requests);
  RunResult run = SimulateShaped(job, options, packed ? &*packed : nullptr);
  run.summary = ToJson(run.metrics);
  run.replay.outcomes.clear();
  return run;
}

RunResult Run(std::shared_ptr<const Trace> trace, const Settings& settings,
              const ReplayOptions& options) {
  RunResult run = Simulate({.trace = std::move(trace), .settings = settings}, options);
  run.summary = ToJson(run.metrics);
  return run;
}

}  // namespace kvsim
