#include "kvsim/calibrate.h"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <iterator>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "base/fail.h"
#include "base/quantity.h"
#include "kvsim/run.h"
#include "settings/rows.h"
#include "study/calibrate/agreement.h"
#include "study/calibrate/measured.h"
#include "study/calibrate/search.h"

namespace kvsim {

using namespace internal;

namespace {

// Runs one trace under corrections of the roofline, or of the user's own linear step time.
class CorrectedRuns {
 public:
  CorrectedRuns(std::shared_ptr<const Trace> trace, Settings settings, ReplayOptions options)
      : trace_(std::move(trace)), settings_(std::move(settings)), options_(std::move(options)) {
    settings_.Unset(kSetting.step_time_scale);
    options_.max_intervals = 1;
  }

  std::string TextOf(const Correction& correction) const {
    const std::string& given = settings_.Get(kSetting.step_time);
    if (!given.starts_with("linear:")) return CorrectionText(correction);
    const StepTime time = Corrected(ParseStepTime(given), correction);
    return absl::StrFormat("linear:%.0f,%.1f,%.3f", time.base, time.per_token,
                           time.per_context_token);
  }

  RunResult With(const Correction& correction) const {
    return Run(trace_, Settings(settings_).Set(kSetting.step_time, TextOf(correction)), options_);
  }

 private:
  std::shared_ptr<const Trace> trace_;
  Settings settings_;
  ReplayOptions options_;
};

std::optional<LatencyError> LatencyErrorOf(const Agreement& metric) {
  if (!metric.known()) return std::nullopt;
  return LatencyError{.measured_ms = metric.real_mean() / kMillisecond,
                      .simulated_ms = metric.replayed_mean() / kMillisecond,
                      .mean_error = metric.MeanError(),
                      .request_error = metric.RequestError()};
}

LatencyErrors LatencyErrorsOf(std::span<const Measured> measured, const RunResult& run) {
  const auto [ttft, tpot, e2e] = CompareTimes(measured, run.replay);
  return {std::ssize(measured), LatencyErrorOf(ttft), LatencyErrorOf(tpot), LatencyErrorOf(e2e)};
}

std::vector<std::string> WarningsOn(const Settings& settings) {
  std::vector<std::string> warnings = settings.warnings();
  if (settings.Get(kSetting.step_time_scale) != 1)
    warnings.emplace_back(
        "the fitted --step-time takes the place of --step-time-scale too; leave that out");
  return warnings;
}

std::vector<std::string> CalibrationWarnings(std::span<const Measured> measured,
                                             const RunResult& run, const LatencyErrors& errors) {
  constexpr double kPoorMean = 0.05;
  constexpr double kPoorRequest = 0.3;
  std::vector<std::string> warnings;
  const auto unserved = std::ranges::count_if(measured, [&](const Measured& real) {
    return run.replay.outcomes[real.request].status != Status::kFinished;
  });
  if (unserved > 0) {
    warnings.push_back(absl::StrFormat(
        "the replay rejects or cuts %s that the engine served; check --max-model-len and the pool",
        FormatCount(unserved, "request")));
  }
  const auto poor = [](const std::optional<LatencyError>& error) {
    return error && std::abs(error->mean_error) > kPoorMean;
  };
  if (poor(errors.ttft) || poor(errors.tpot) || poor(errors.e2e) ||
      (errors.e2e && errors.e2e->request_error > kPoorRequest)) {
    warnings.emplace_back(
        "no step time fits these times well; check that the trace, the pool and the scheduler's "
        "flags are those of the measured run");
  }
  if (run.metrics.pool.unbounded) {
    warnings.emplace_back(
        "the pool is unbounded; give the measured run's, or step time will absorb its queueing");
  }
  return warnings;
}

// The requests that `run` served, in order of arrival. Throws Error if there is none.
std::vector<Measured> ServedInOrder(std::vector<Measured> measured, const RunResult& run) {
  const std::vector<Outcome>& outcomes = run.replay.outcomes;
  std::erase_if(measured,
                [&](const Measured& real) { return outcomes[real.request].finish == kNever; });
  if (measured.empty()) {
    Fail("the replay serves none of the measured requests; check --max-model-len and the pool");
  }
  std::ranges::sort(measured, {}, [&](const Measured& real) {
    return std::pair(outcomes[real.request].arrival, real.request);
  });
  return measured;
}

Calibration CalibrateTo(const std::vector<Measured>& measured, const RunResult& before,
                        const CorrectedRuns& runs, std::vector<std::string> warnings) {
  const std::vector<Measured> served = ServedInOrder(measured, before);
  const auto fit = [&](std::span<const Measured> part) {
    return FitCorrection(part, *before.trace,
                         [&](const Correction& trial) { return runs.With(trial).replay; });
  };

  // Neighbours share their steps, so the requests that are held out are the last, not a sample.
  std::optional<LatencyErrors> held_out;
  if (const std::size_t count = served.size() / 3; count > 0) {
    const RunResult trial = runs.With(fit(std::span(served).first(served.size() - count)));
    held_out = LatencyErrorsOf(std::span(served).last(count), trial);
  }

  const Correction correction = fit(served);
  const RunResult after = runs.With(correction);
  const LatencyErrors errors = LatencyErrorsOf(served, after);
  std::ranges::move(CalibrationWarnings(measured, after, errors), std::back_inserter(warnings));
  return {.step_time = runs.TextOf(correction),
          .errors = errors,
          .held_out = held_out,
          .clock_before = before.metrics.clock,
          .errors_before = LatencyErrorsOf(served, before),
          .run = after.metrics,
          .warnings = std::move(warnings)};
}

}  // namespace

Calibration FitStepTime(const std::shared_ptr<const Trace>& log, const Settings& settings,
                        const ReplayOptions& options) {
  const RunResult before = Run(log, settings, options);
  std::vector<std::string> warnings = WarningsOn(settings);
  std::ranges::copy(before.trace->warnings, std::back_inserter(warnings));
  return CalibrateTo(LoggedTimes(*before.trace), before, {log, settings, options}, warnings);
}

Calibration FitStepTime(const std::string& measured, const std::shared_ptr<const Trace>& trace,
                        const Settings& settings, const ReplayOptions& options) {
  const RunResult before = Run(trace, settings, options);
  return CalibrateTo(ReadMeasured(measured, before.trace->requests.size()), before,
                     {trace, settings, options}, WarningsOn(settings));
}

}  // namespace kvsim
