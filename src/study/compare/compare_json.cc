#include "study/compare/compare_json.h"

#include <array>
#include <nlohmann/json.hpp>
#include <utility>

#include "kvsim/version.h"
#include "study/batch/command_line.h"
#include "study/batch/grid.h"
#include "study/metric/or_null.h"
#include "study/metric/summary_json.h"

namespace kvsim::internal {
namespace {

// By ComparedRun::Mark.
constexpr std::array kMarkNames = {"error",      "turned_away", "overloaded",
                                   "block_size", "backend",     "oracle"};

Json RowJson(const ComparedRun& row, const Job& job) {
  Json json =
      row.run ? ToJson(*row.run) : Json{{"error", row.error}, {"settings", job.settings.ToJson()}};
  for (const auto& [metric, spread] : row.spread) {
    json["spread"][metric] =
        spread ? Json{{"min", spread->min}, {"mean", spread->mean}, {"max", spread->max}} : Json();
  }
  json["varied"] = ToJson(row.varied);
  if (row.run) json["unseen_hit_rate"] = ValueOrNull(row.unseen_hit_rate);
  Json& marks = json["marks"] = Json::object();
  for (const auto& [mark, text] : row.marks) marks[kMarkNames[static_cast<int>(mark)]] = text;
  return json;
}

Json VerdictJson(const ComparisonVerdict& verdict) {
  Json differences = Json::array();
  for (const ComparisonVerdict::Difference& gap : verdict.differences) {
    differences.push_back(
        {{"metric", gap.metric}, {"best", gap.best}, {"worst", gap.worst}, {"text", gap.text}});
  }
  return {{"text", verdict.text},
          {"recommended", verdict.best.empty() ? Json() : Json(verdict.best[0])},
          {"best", verdict.best},
          {"differences", differences},
          {"by_gpus", verdict.by_gpus}};
}

// The effective values that all rows share, and the lists.
Json CommonSettings(const Comparison& comparison, const Sweep& sweep) {
  Json common;
  for (const ComparedRun& row : comparison.runs) {
    if (!row.run) continue;
    const Json own = row.run->settings.ToJson();
    if (common.is_null()) common = own;
    for (const auto& [name, value] : common.items()) {
      if (own.value(name, Json()) != value) value = nullptr;
    }
  }
  Json settings = GivenFlags(sweep.fixed);
  for (const auto& [name, value] : common.items()) {
    if (!value.is_null()) settings[name] = value;
  }
  for (const Sweep::Axis& axis : sweep.axes) settings[axis.name] = axis.values;
  return settings;
}

}  // namespace

Json CompareJson(const Comparison& comparison, std::span<const Job> jobs, const Sweep& sweep) {
  Json json = {{"version", Version()},
               {"warnings", comparison.warnings},
               {"settings", CommonSettings(comparison, sweep)},
               {"repeats", comparison.repeats},
               {"verdict", VerdictJson(comparison.verdict)},
               {"notes", comparison.notes}};
  Json& runs = json["runs"];
  for (std::size_t i = 0; i < jobs.size(); ++i)
    runs.push_back(RowJson(comparison.runs[i], jobs[i]));
  return json;
}

}  // namespace kvsim::internal
