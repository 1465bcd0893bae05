#include "kvsim/calibrate.h"

#include <algorithm>
#include <cmath>

#include "base/fail.h"
#include "base/quantity.h"
#include "kvsim/run.h"
#include "kvsim/version.h"
#include "study/calibrate/measured.h"
#include "study/calibrate/simplex.h"

namespace kvsim {

using namespace internal;

namespace {

constexpr std::array kFittedMetrics = {"ttft_ms", "tpot_ms", "e2e_ms"};

// One metric of the real requests beside the replayed ones.
class Agreement {
 public:
  void Add(double real, double replayed) {
    ++count_;
    real_ += real;
    replayed_ += replayed;
    squares_ += (replayed - real) * (replayed - real);
  }

  bool known() const { return real_ > 0; }
  double MeanError() const { return replayed_ / real_ - 1; }
  // The root mean square of the requests' errors, as a share of the real mean.
  double RequestError() const { return std::sqrt(squares_ * count_) / real_; }

  // The means must agree. Single requests tell apart the clocks with which they do.
  double Cost() const {
    constexpr double kMeanWeight = 30;
    return known() ? kMeanWeight * MeanError() * MeanError() + RequestError() * RequestError() : 0;
  }

  Json ToJson() const {
    if (!known()) return nullptr;
    return {{"measured", real_ / count_ / kMillisecond},
            {"simulated", replayed_ / count_ / kMillisecond},
            {"mean_error", MeanError()},
            {"request_error", RequestError()}};
  }

 private:
  double count_ = 0;
  double real_ = 0;
  double replayed_ = 0;
  double squares_ = 0;
};
using Agreements = std::array<Agreement, kFittedMetrics.size()>;

Agreements CompareTimes(const std::vector<Measured>& measured, const Replay& replay) {
  Agreements metrics;
  auto& [ttft, tpot, e2e] = metrics;
  for (const Measured& real : measured) {
    const Outcome& outcome = replay.outcomes[real.request];
    if (outcome.finish == kNever) continue;
    const auto first_token = static_cast<double>(outcome.first_token - outcome.arrival);
    const auto finish = static_cast<double>(outcome.finish - outcome.arrival);
    ttft.Add(real.first_token - real.arrival, first_token);
    e2e.Add(real.finish - real.arrival, finish);
    if (const double gaps = outcome.output_tokens - 1; gaps > 0) {
      tpot.Add((real.finish - real.first_token) / gaps, (finish - first_token) / gaps);
    }
  }
  return metrics;
}

Json ErrorsJson(const Agreements& metrics) {
  Json json;
  for (std::size_t i = 0; i < metrics.size(); ++i)
    json[kFittedMetrics.at(i)] = metrics.at(i).ToJson();
  return json;
}

// The search is over the logarithms of a linear clock's terms, so that each stays positive.
std::string LinearClockAt(const Point& point) {
  const auto term = [&](std::size_t i) { return std::exp(std::clamp(point.at(i), -12.0, 25.0)); };
  return absl::StrFormat("linear:%.0f,%.1f,%.3f", term(0), term(1), term(2));
}

// The linear clock nearest to that of `config`, for sequences of middling length.
Point NearestLinearClock(const EngineConfig& config) {
  constexpr Tokens kLength = 2048;
  const StepTime& time = config.step_time;
  const auto bytes = static_cast<double>(config.cache.paging.LogicalBytes(kLength));
  const double base = time.base + time.if_decodes + time.all_experts / 2;
  return {std::log(std::max(base, 1e5)), std::log(std::max(time.per_token, 1e3)),
          std::log(std::max(time.per_context_token + time.per_cache_byte * bytes / kLength, 1.0))};
}

// How far a clock's proportions are from those of `guess`, whatever its scale.
double Distortion(const Point& point, const Point& guess) {
  const double base = point[0] - guess[0];
  return std::pow(point[1] - guess[1] - base, 2) + std::pow(point[2] - guess[2] - base, 2);
}

using ClockCost = std::function<double(const Point&)>;

Point Cheapest(const ClockCost& cost, const std::vector<Point>& points) {
  std::vector<std::pair<double, Point>> costs;
  costs.reserve(points.size());
  for (const Point& point : points) costs.emplace_back(cost(point), point);
  return std::ranges::min(costs).second;
}

// Queueing makes the cost ripple, so there are several searches, and more for a short trace.
Point SearchClocks(const ClockCost& cost, const Point& guess, std::size_t requests) {
  constexpr std::size_t kShortTrace = 2000;
  // The guess may be for a much faster or slower GPU, so its scale is found first.
  std::vector<Point> scaled;
  for (int step = -10; step <= 16; ++step) {
    scaled.push_back({guess[0] + step / 4.0, guess[1] + step / 4.0, guess[2] + step / 4.0});
  }
  const Point start = Cheapest(cost, scaled);
  std::vector<Point> found = {Minimise(cost, start, /*reach=*/0.5, /*close=*/0.01)};
  if (requests <= kShortTrace) {
    for (const double context : {-2.0, -1.0, -0.5, 0.5, 1.0, 2.0}) {
      found.push_back(Minimise(cost, {start[0], start[1], start[2] + context}, -0.3, 0.01));
    }
  }
  Point best = Cheapest(cost, found);
  for (const double reach : {-0.2, 0.05}) best = Minimise(cost, best, reach, 0.002);
  return best;
}

Point FitClock(const std::vector<Measured>& measured, const RunResult& first,
               const ReplayOptions& options) {
  // In a pool that is always full, the base and the context terms can stand in for each other.
  // The first clock's proportions then decide, unless others fit several times as well.
  constexpr double kDistortionWeight = 1;
  EngineConfig config = first.config;
  const Point guess = NearestLinearClock(config);
  const auto cost = [&](const Point& point) {
    config.step_time = ParseStepTime(LinearClockAt(point));
    const Agreements metrics = CompareTimes(measured, ReplayTrace(*first.trace, config, options));
    double total = 0;
    for (const Agreement& metric : metrics) total += metric.Cost();
    return metrics[0].known() ? total * (1 + kDistortionWeight * Distortion(point, guess))
                              : HUGE_VAL;
  };
  return SearchClocks(cost, guess, first.trace->requests.size());
}

std::vector<std::string> CalibrationWarnings(const std::vector<Measured>& measured,
                                             const RunResult& run, const Agreements& metrics) {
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
  const auto poor = [](const Agreement& metric) {
    return metric.known() && std::abs(metric.MeanError()) > kPoorMean;
  };
  if (std::ranges::any_of(metrics, poor) || metrics[2].RequestError() > kPoorRequest) {
    warnings.emplace_back(
        "no clock fits these times well; check that the trace, the pool and the scheduler's flags "
        "are those of the measured run");
  }
  if (run.summary["pool"]["unbounded"] == true) {
    warnings.emplace_back(
        "the pool is unbounded; give the measured run's, or the clock will absorb its queueing");
  }
  return warnings;
}

}  // namespace

Json Calibrate(const std::string& measured, const std::shared_ptr<const Trace>& trace,
               const Settings& settings, const ReplayOptions& options) {
  const RunResult before = Run(trace, settings, options);
  const std::vector<Measured> times = ReadMeasured(measured, before.trace->requests.size());
  const Agreements errors_before = CompareTimes(times, before.replay);
  if (!errors_before[0].known()) {
    Fail("%s: the replay serves none of these requests; check --max-model-len and the pool",
         measured);
  }
  const std::string step_time = LinearClockAt(FitClock(times, before, options));
  const RunResult after =
      Run(trace, Settings(settings).Set("step-time", step_time).Unset("step-time-scale"), options);
  const Agreements errors = CompareTimes(times, after.replay);
  std::vector<std::string> warnings = settings.warnings();
  std::ranges::move(CalibrationWarnings(times, after, errors), std::back_inserter(warnings));
  return {{"version", Version()},
          {"warnings", warnings},
          {"step_time", step_time},
          {"requests", times.size()},
          {"errors", ErrorsJson(errors)},
          {"before", {{"clock", before.summary["clock"]}, {"errors", ErrorsJson(errors_before)}}},
          {"model", after.summary["model"]},
          {"pool", after.summary["pool"]},
          {"settings", after.summary["settings"]}};
}

}  // namespace kvsim
