// Lets the fitting tool try constants on kvsim's own roofline. It answers each line of JSON with
// one:
//
//   {"add": TRACE, "settings": {...}}     a new point; gives its class, traits and groups
//   {"replay": POINT, "constants": ...}   its metrics; later estimates start from this replay
//   {"estimate": CONSTANTS}               every point's metrics, one after another, with no replay
//
// The metrics are TPOT, the time for each output token of the whole run, and TTFT, in nanoseconds.
#include <algorithm>
#include <array>
#include <cstddef>
#include <exception>
#include <iostream>
#include <map>
#include <memory>
#include <nlohmann/json.hpp>
#include <string>
#include <vector>

#include "base/fail.h"
#include "kvsim/run.h"
#include "model/step_time/expected_error.h"
#include "model/step_time/roofline.h"
#include "step_mix.h"
#include "study/deployment/step_time.h"
#include "study/run/configure.h"
#include "study/trace/workload.h"

namespace kvsim::internal {
namespace {

enum Metric : std::uint8_t { kTpot, kTokenTime, kTtft, kMetrics };

std::array<std::vector<WeightedSpan>, kMetrics> SpansOf(const Replay& replay) {
  const double share = 1 / static_cast<double>(replay.outcomes.size());
  std::array<std::vector<WeightedSpan>, kMetrics> spans;
  double tokens = 0;
  for (const Outcome& outcome : replay.outcomes) {
    if (outcome.status != Status::kFinished) Fail("a request did not finish");
    tokens += outcome.output_tokens;
    spans[kTpot].push_back(
        {outcome.first_token, outcome.finish, share / std::max(outcome.output_tokens - 1, 1)});
    spans[kTtft].push_back({outcome.arrival, outcome.first_token, share});
  }
  spans[kTokenTime].push_back({0, replay.total.end, 1 / tokens});
  return spans;
}

class MeasuredPoint {
 public:
  MeasuredPoint(const std::shared_ptr<const Trace>& trace, Settings settings)
      : trace_(ShapeForReplay(trace, settings)) {
    settings.Set("step-time", "fixed:1,1");  // until a replay brings its constants
    const Deployment deployment = Deploy(settings, kMaxTokens);
    config_ = ConfigureEngine(settings, deployment);
    work_ = WorkOf(deployment, settings);
    for (const Request& request : trace_->requests) mean_prompt_ += request.prompt;
    mean_prompt_ /= std::ssize(trace_->requests);
  }

  const Work& work() const { return work_; }

  std::array<double, kMetrics> ReplayWith(const ConstantTable& table) {
    config_.step_time = Roofline(work_, table.For(work_));
    std::vector<TimedStep> steps;
    ReplayOptions options = {.max_intervals = 1};
    options.on_step = [&](const StepRecord& step) {
      steps.push_back({step.start, step.start + step.duration, step.load});
    };
    std::array<double, kMetrics> metrics{};
    mixes_.clear();
    for (const auto& spans : SpansOf(ReplayTrace(*trace_, config_, options))) {
      const std::size_t metric = mixes_.size();
      for (const WeightedSpan& span : spans) {
        metrics.at(metric) += span.weight * static_cast<double>(span.to - span.from);
      }
      mixes_.emplace_back(steps, spans);
      ratios_.at(metric) = metrics.at(metric) / Mixed(metric, config_.step_time);
    }
    return metrics;
  }

  void AppendEstimates(const ConstantTable& table, std::vector<double>& estimates) const {
    const StepTime time = Roofline(work_, table.For(work_));
    for (std::size_t metric = 0; metric < kMetrics; ++metric) {
      estimates.push_back(ratios_.at(metric) * Mixed(metric, time));
    }
  }

 private:
  double Mixed(std::size_t metric, const StepTime& time) const {
    return mixes_.at(metric).Under(time) +
           (metric == kTtft ? static_cast<double>(time.OutsideEngine(mean_prompt_)) : 0);
  }

  std::shared_ptr<const Trace> trace_;
  EngineConfig config_;
  Work work_;
  Tokens mean_prompt_ = 0;
  std::vector<StepMix> mixes_;
  std::array<double, kMetrics> ratios_{};  // which make the estimates exact at the last replay
};

class Probe {
 public:
  Json Answer(const Json& question) {
    if (question.contains("add")) return Add(question.at("add"), question.at("settings"));
    if (question.contains("replay")) {
      return points_.at(question.at("replay")).ReplayWith(ConstantTable(question.at("constants")));
    }
    const ConstantTable table(question.at("estimate"));
    std::vector<double> estimates;
    for (const MeasuredPoint& point : points_) point.AppendEstimates(table, estimates);
    return estimates;
  }

 private:
  Json Add(const std::string& path, const Json& values) {
    Settings settings;
    for (const auto& item : values.items()) {
      settings.Set(item.key(), item.value().get<std::string>());
    }
    std::shared_ptr<const Trace>& trace = traces_[path];
    if (!trace) trace = LoadTrace({path}, settings);
    const Work& work = points_.emplace_back(trace, settings).work();
    return {{"class", ErrorClassOf(work)},
            {"traits", TraitsOf(work)},
            {"groups", ConstantGroupsOf(work)}};
  }

  std::map<std::string, std::shared_ptr<const Trace>> traces_;
  std::vector<MeasuredPoint> points_;
};

}  // namespace
}  // namespace kvsim::internal

int main() {
  std::string line;
  try {
    kvsim::internal::Probe probe;
    while (std::getline(std::cin, line)) {
      std::cout << probe.Answer(kvsim::Json::parse(line)).dump() << '\n' << std::flush;
    }
  } catch (const std::exception& error) {
    std::cerr << error.what() << ", answering " << line << '\n';
    return 1;
  }
}
