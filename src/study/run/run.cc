#include "kvsim/run.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_format.h"
#include "base/fail.h"
#include "base/quantity.h"
#include "kvsim/version.h"
#include "study/deployment/deployment.h"
#include "study/run/configure.h"
#include "study/run/remarks.h"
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

ReplayOptions WithUnknownFreeBytes(ReplayOptions options) {
  options.on_step = [on_step = std::move(options.on_step)](StepRecord step) {
    step.ledger[kFree] = kNever;
    on_step(step);
  };
  return options;
}

// Of an engine that is not vLLM, only the rules in docs/policies.md are followed.
std::string EngineFollowed(const Settings& settings) {
  const std::string& admission = settings.Text("admission");
  return absl::StrFormat("vLLM %s%s", kVllmVersion,
                         admission == "vllm" ? "" : " with " + admission + " admission");
}

template <typename... Lists>
Json Joined(const Lists&... lists) {
  Json all = Json::array();
  (std::ranges::copy(lists, std::back_inserter(all)), ...);
  return all;
}

Json Summarize(const RunResult& run, const Settings& settings, const Deployment& deployment,
               const RunStats& stats) {
  const Trace& trace = *run.trace;
  const std::vector<std::string> alerts = AlertsOf(run, stats);
  Json model = DescribeModel(deployment);
  Json summary = Json::object();
  summary.get_ref<Json::object_t&>().reserve(32);
  summary["version"] = Version();
  summary["engine"] = EngineFollowed(settings);
  summary["alerts"] = alerts;
  summary["warnings"] =
      Joined(alerts, settings.warnings(), trace.warnings, deployment.warnings, FleetWarnings(run));
  summary["assumptions"] =
      Joined(trace.assumptions, model["notes"], PolicyAssumptions(run, deployment.admission));
  summary["trace"] = TraceOrigin(trace);
  summary["model"] = std::move(model);
  summary["pool"] = DescribePool(deployment, settings);
  summary["clock"] = DescribeClock(deployment, settings);
  AddMetrics(run, stats, summary);
  summary["settings"] = settings.ToJson();
  return summary;
}

}  // namespace

RunResult Run(std::shared_ptr<const Trace> trace, const Settings& settings,
              const ReplayOptions& options) {
  const std::optional<Slo> slo =
      settings.Has("slo") ? std::optional(Slo(settings.Text("slo"))) : std::nullopt;
  RunResult run{.trace = ShapeForReplay(std::move(trace), settings)};
  Settings effective = settings;
  const Deployment deployment = Deploy(effective, LongestRequest(*run.trace), options.policies);
  run.config = ConfigureEngine(effective, deployment);
  run.replay = options.on_step && !deployment.blocks
                   ? ReplayTrace(*run.trace, run.config, WithUnknownFreeBytes(options))
                   : ReplayTrace(*run.trace, run.config, options);
  const RunStats stats = MeasureRequests(run, slo);
  if (run.config.warmup > 0 && stats.total.measured.requests == 0) {
    Fail("--warmup %s leaves no request to measure: the last is sent at %s",
         settings.ToText("warmup"),
         FormatDuration(std::ranges::max(run.replay.outcomes, {}, &Outcome::arrival).arrival));
  }
  run.summary = Summarize(run, effective, deployment, stats);
  return run;
}

}  // namespace kvsim
