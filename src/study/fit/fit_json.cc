#include "study/fit/fit_json.h"

#include <cmath>
#include <nlohmann/json.hpp>

#include "kvsim/version.h"
#include "settings/rows.h"
#include "study/batch/grid.h"
#include "study/fit/target.h"
#include "study/metric/metric_text.h"
#include "study/metric/or_null.h"
#include "study/metric/summary_json.h"

namespace kvsim::internal {
namespace {

Json TextOrNull(const std::string& text) { return text.empty() ? Json() : Json(text); }

Json ProbeJson(const FitProbe& probe, const std::vector<Condition>& conditions) {
  Json metrics = Json::object();
  for (std::size_t i = 0; i < conditions.size(); ++i) {
    metrics[conditions[i].metric] = NumberJson(probe.metrics[i]);
  }
  return {{"value", NumberJson(probe.value)},
          {"passed", probe.failure.empty()},
          {"metrics", metrics},
          {"failure", TextOrNull(probe.failure)}};
}

Json CandidateJson(const FitCandidate& candidate) {
  Json json = {{"varied", ToJson(candidate.varied)},
               {"value", NumberJson(candidate.value)},
               {"gpus", ValueOrNull(candidate.gpus)},
               {"cost_per_hour", ValueOrNull(candidate.cost_per_hour)},
               {"reason", TextOrNull(candidate.reason)}};
  if (!candidate.starts) json["error"] = candidate.reason;
  return json;
}

// What repeats the study. With lists, values that were worked out for one candidate are left out.
Json StudySettings(const FitFindings& fit, const RunSummary& run, const Sweep& sweep) {
  const Json given = GivenFlags(sweep);
  Json settings = sweep.axes.empty() ? run.settings.ToJson() : given;
  if (!fit.run) settings.erase(fit.find);
  if (SoughtBy(fit.find) == Sought::kPool) {  // a default length limit follows each pool
    const std::string limit(kSetting.max_model_len.name);
    settings[limit] = given.value(limit, Json("auto"));
  }
  return settings;
}

}  // namespace

Json FitJson(const FitFindings& fit, const RunSummary& run, const Sweep& sweep) {
  const FitCandidate& first = fit.candidates[0];
  const Sought sought = SoughtBy(fit.find);
  std::vector<std::string> warnings = fit.warnings;
  if (!fit.past_the_gpu.empty()) warnings.insert(warnings.begin(), fit.past_the_gpu);
  Json json = {{"version", Version()},
               {"warnings", warnings},
               {"settings", StudySettings(fit, run, sweep)},
               {"find", fit.find},
               {"trace", ToJson(fit.trace)},
               {"block_bytes", sought == Sought::kPool ? Json(first.block_bytes) : Json()},
               {"require", Json::array()},
               {"repeats", fit.repeats},
               {"value", NumberJson(first.value)},
               {"flags", TextOrNull(fit.flags)},
               {"reason", TextOrNull(first.reason)},
               {"next_worse", NumberJson(fit.next_worse)},
               {"knife_edge", NumberJson(fit.knife_edge)},
               {"safe_value", NumberJson(first.value)},
               {"safe_side_failures", Json::array()},
               {"planned_slowdown", NumberJson(fit.planned_slowdown)},
               {"clock", nullptr},
               {"candidates", Json::array()},
               {"probes", Json::array()},
               {"run", nullptr}};
  for (const Condition& condition : fit.require) json["require"].push_back(condition.text);
  if (fit.clock) {
    json["clock"] = {{"error", std::round((fit.clock->high - 1) * 1e6) / 1e6},
                     {"faster", NumberJson(fit.clock->faster)},
                     {"slower", NumberJson(fit.clock->slower)}};
  }
  for (const FitCandidate& one : fit.candidates) json["candidates"].push_back(CandidateJson(one));
  for (const FitProbe& probe : fit.probes) {
    json["probes"].push_back(ProbeJson(probe, fit.require));
    if (sought == Sought::kLoad && probe.value < first.value && !probe.failure.empty()) {
      json["safe_side_failures"].push_back(NumberJson(probe.value));
    }
  }
  if (fit.run) json["run"] = ToJson(*fit.run);
  return json;
}

}  // namespace kvsim::internal
