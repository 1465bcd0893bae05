#include "kvsim/fit.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "base/fail.h"
#include "base/quantity.h"
#include "kvsim/metric.h"
#include "kvsim/version.h"
#include "study/batch/block_bytes.h"
#include "study/batch/command_line.h"
#include "study/batch/parallel.h"
#include "study/batch/runs.h"
#include "study/fit/prober.h"
#include "study/fit/search.h"
#include "study/metric/metric_text.h"

namespace kvsim {

using namespace internal;

namespace {

constexpr std::string_view kFindBlocks = "num-gpu-blocks-override";
constexpr std::string_view kFindBytes = "kv-cache-memory-bytes";

bool FindsPool(const ProbeTarget& target) {
  return target.setting == kFindBlocks || target.setting == kFindBytes;
}

// Readies `target` for its setting. A pool's dial starts at its safest, to see how much is used.
Dial DialFor(ProbeTarget& target, const Policies& policies) {
  Settings& settings = target.job.settings;
  if (target.setting == "replicas") {
    const double most = std::min<double>(1024, std::ssize(target.job.trace->requests));
    return {.safest = most, .boldest = 1, .start = 1};
  }
  if (target.setting == "rate-scale") {
    if (settings.Has("max-concurrency") && !settings.Has("request-rate")) {
      Fail("closed-loop clients ignore --rate-scale; drop --max-concurrency, or compare a list");
    }
    return {.safest = 0.001, .boldest = 1000, .start = 1, .whole = false};
  }
  if (!FindsPool(target)) {
    Fail("--find must be %s, %s, replicas or rate-scale, got \"%s\"", kFindBlocks, kFindBytes,
         target.setting);
  }
  settings.Unset(kFindBlocks).Unset(kFindBytes);
  const auto block_bytes =
      static_cast<double>(BlockBytesAt(AskedBlockSize(settings, policies), settings));
  if (target.setting == kFindBytes) target.unit = block_bytes;
  const double most = std::min(0x1p30, std::floor(0x1p50 / block_bytes));
  return {.safest = most, .boldest = 1, .start = most};
}

// The blocks that the fullest replica used at most, and the one that is never used.
double BlocksUsed(const Json& run) {
  double peak = 0;
  for (const Json& replica : run["replicas"]) {
    peak = std::max(peak, replica["ledger"]["peak"]["allocated_bytes"].get<double>());
  }
  if (run["replicas"].empty()) peak = run["ledger"]["peak"]["allocated_bytes"];
  return peak / run["pool"]["block_bytes"].get<double>() + 1;
}

std::optional<Edge> FindEdgeWith(Prober& prober, const Dial& dial) {
  return FindEdge(dial, [&](double point) { return prober.At(point).passed(); });
}

void RefuseNullMetrics(const ProbeTarget& target, const Prober& prober) {
  for (const Condition& condition : target.conditions) {
    const bool known = std::ranges::any_of(prober.probes(), [&](const auto& entry) {
      const Json& run = entry.second.summary;
      return !run.is_null() && NumberAt(run, condition.metric);
    });
    if (!known) Fail("%s", WhyNull(condition.metric));
  }
}

// The answers if every step's time were less, and more, by the share `error`.
Json ClockSensitivity(const ProbeTarget& target, const Dial& dial, double error,
                      const BatchOptions& options) {
  const double scales[] = {1 - error, 1 + error};
  Json values[2];
  BatchOptions half = options;
  half.threads = static_cast<int>(ThreadCount(options.threads) + 1) / 2;
  ParallelFor(2, options.threads, [&](std::size_t i) {
    ProbeTarget scaled = target;
    Settings& settings = scaled.job.settings;
    settings.Set("step-time-scale", ExactReal(settings.Real("step-time-scale") * scales[i]));
    Prober prober(scaled, half);
    if (const auto edge = FindEdgeWith(prober, dial)) values[i] = target.ValueAt(edge->passes);
  });
  return {{"error", error}, {"faster", values[0]}, {"slower", values[1]}};
}

Json ProbesJson(const ProbeTarget& target, const Prober& prober) {
  Json probes = Json::array();
  for (const auto& [point, probe] : prober.probes()) {
    Json metrics = Json::object();
    for (const Condition& condition : target.conditions) {
      metrics[condition.metric] =
          probe.summary.is_null() ? Json() : MetricAt(probe.summary, condition.metric);
    }
    probes.push_back({{"value", target.ValueAt(point)},
                      {"passed", probe.passed()},
                      {"metrics", metrics},
                      {"failure", probe.passed() ? Json() : Json(probe.failure)}});
  }
  return probes;
}

// Reports the failures safer than the answer, and the value from which all that were tried pass.
void AddSafeSide(const ProbeTarget& target, const Dial& dial, const Prober& prober, double answer,
                 Json& summary) {
  std::vector<double> points;
  for (const auto& [point, probe] : prober.probes()) {
    if (!dial.IsSafer(answer, point)) points.push_back(point);
  }
  std::ranges::sort(points, [&](double a, double b) { return dial.IsSafer(b, a); });
  Json failures = Json::array();
  Json safe;
  for (const double point : points) {
    if (!prober.probes().at(point).passed()) {
      failures.push_back(target.ValueAt(point));
      safe = nullptr;
    } else if (safe.is_null()) {
      safe = target.ValueAt(point);
    }
  }
  if (!failures.empty()) {
    summary["warnings"].push_back(absl::StrFormat(
        "results are not monotonic: --%s %s passes, but %s, on its safe side, fails",
        target.setting, summary["value"].dump(), failures.back().dump()));
  }
  summary["safe_side_failures"] = std::move(failures);
  summary["safe_value"] = std::move(safe);
}

// REQUIRES: `target` finds a pool, so its settings state none.
void WarnIfPastTheGpu(const ProbeTarget& target, const Policies& policies, Json& summary) {
  Settings settings = target.job.settings;
  if (!settings.Has("gpu") && !settings.Has("gpu-memory")) return;
  std::string problem;
  try {
    const Bytes room = Deploy(settings.Unset("max-model-len"), 1, policies).pool_bytes.value_or(0);
    if (summary["run"]["pool"]["bytes"] <= room) return;
    problem = absl::StrFormat("it has room for a pool of %s", FormatBytes(room));
  } catch (const Error& error) {
    problem = error.what();
  }
  summary["warnings"].push_back("the answer may not fit the GPU: " + problem);
}

}  // namespace

FitResult Fit(TraceSource trace, const Settings& settings, const FitQuery& query,
              const BatchOptions& options) {
  if (query.require.empty())
    Fail("fit needs a condition, as in --require 'preemptions.total == 0'");
  ProbeTarget target{.setting = absl::StrReplaceAll(query.find, {{"--", ""}, {"_", "-"}}),
                     .repeats = query.repeats};
  for (const std::string& text : query.require) target.conditions.push_back(Condition::Parse(text));
  target.job = {.trace = trace.For(settings), .settings = settings};
  Dial dial = DialFor(target, options.replay.policies);

  Prober prober(target, options);
  const Probe& first = prober.At(dial.start);
  if (first.summary.is_null()) Fail("%s", first.failure);
  if (FindsPool(target)) dial.start = dial.Snap(BlocksUsed(first.summary));
  const std::optional<Edge> edge = FindEdgeWith(prober, dial);
  RefuseNullMetrics(target, prober);

  const Json& run = edge ? prober.At(edge->passes).summary : first.summary;
  FitResult result;
  Json& summary =
      result.summary = {{"version", Version()},
                        {"warnings", run["warnings"]},
                        {"settings", run["settings"]},
                        {"find", target.setting},
                        {"trace", run["trace"]},
                        {"block_bytes", FindsPool(target) ? run["pool"]["block_bytes"] : Json()},
                        {"require", query.require},
                        {"repeats", query.repeats},
                        {"value", nullptr},
                        {"next_worse", nullptr},
                        {"safe_value", nullptr},
                        {"safe_side_failures", Json::array()},
                        {"clock", nullptr},
                        {"run", nullptr}};
  if (edge) {
    result.answer = target.JobAt(edge->passes);
    summary["value"] = target.ValueAt(edge->passes);
    if (edge->fails) summary["next_worse"] = target.ValueAt(*edge->fails);
    summary["run"] = run;
    prober.Try(SafeSide(dial, edge->passes));
    AddSafeSide(target, dial, prober, edge->passes, summary);
    if (FindsPool(target)) WarnIfPastTheGpu(target, options.replay.policies, summary);
    dial.start = edge->passes;
  } else {
    summary["settings"].erase(target.setting);
  }
  if (FindsPool(target)) {  // a default length limit follows each pool that is tried
    summary["settings"]["max-model-len"] =
        GivenFlags(settings).value("max-model-len", Json("auto"));
  }
  const double error = query.clock_error.value_or(run["clock"]["calibrated"] ? 0 : 0.15);
  if (error > 0) summary["clock"] = ClockSensitivity(target, dial, error, options);
  summary["probes"] = ProbesJson(target, prober);

  Json flags = GivenFlags(settings);
  flags.update({{"find", target.setting}, {"require", query.require}});
  if (query.repeats > 0) flags["repeats"] = query.repeats;
  if (query.clock_error) flags["clock-error"] = error;
  result.command = ShellCommand("fit", target.job.trace->files, flags);
  return result;
}

}  // namespace kvsim
