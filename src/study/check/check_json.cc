#include "study/check/check_json.h"

#include <array>
#include <nlohmann/json.hpp>

#include "kvsim/version.h"
#include "study/batch/command_line.h"
#include "study/metric/metric_text.h"
#include "study/metric/or_null.h"
#include "study/metric/summary_json.h"

namespace kvsim::internal {
namespace {

// By ScenarioResult::Verdict, and by Judgement::Kind.
constexpr std::array kVerdictNames = {"passed", "failed", "error"};
constexpr std::array kJudgementNames = {"require", "baseline", "vllm", "sglang"};

Json EventJson(const FailureEvent& event) {
  Json requests = Json::array();
  for (const FailureEvent::Involved& request : event.requests) {
    requests.push_back({{"id", request.id},
                        {"name", request.name},
                        {"arrival_ns", request.arrival_ns},
                        {"prompt_tokens", request.prompt_tokens},
                        {"output_tokens", request.output_tokens}});
  }
  Json ledger;
  for (std::size_t i = 0; event.ledger && i < kLedgerColumns; ++i) {
    if ((*event.ledger)[i] != kNever) ledger[kLedgerColumnNames[i]] = (*event.ledger)[i];
  }
  return {{"what", event.what},
          {"time_ns", event.time_ns},
          {"replica", ValueOrNull(event.replica)},
          {"step", ValueOrNull(event.step)},
          {"requests_involved", event.requests_involved},
          {"requests", requests},
          {"ledger", ledger},
          {"holders", ToJson(event.holders)}};
}

Json JudgementJson(const Judgement& check) {
  Json json = {{"kind", kJudgementNames[static_cast<int>(check.kind)]}, {"passed", check.passed}};
  if (check.is_of_real_engine()) {
    json["departure"] = check.departure;
    return json;
  }
  json["metric"] = check.metric;
  json["expected"] = check.expected;
  if (check.kind == Judgement::Kind::kBaseline) json["baseline"] = NumberJson(check.baseline);
  json["actual"] = NumberJson(check.actual);
  if (check.passed) return json;
  if (check.kind == Judgement::Kind::kRequire) json["repeat"] = check.repeat;
  if (!check.hint.empty()) json["hint"] = check.hint;
  json["event"] = check.event ? EventJson(*check.event) : Json();
  json["command"] = check.command;
  if (const std::optional<ShrunkTrace>& shrunk = check.shrunk) {
    json["shrunk"] = {
        {"path", shrunk->path}, {"requests", shrunk->requests}, {"command", shrunk->command}};
  }
  return json;
}

Json ScenarioJson(const ScenarioResult& scenario) {
  Json json = {{"name", scenario.name},
               {"file", scenario.file},
               {"line", scenario.line},
               {"status", kVerdictNames[static_cast<int>(scenario.status)]},
               {"checks", Json::array()}};
  for (const Judgement& check : scenario.checks) json["checks"].push_back(JudgementJson(check));
  if (scenario.status == ScenarioResult::Verdict::kError) {
    json["error"] = scenario.error;
  } else {
    json["warnings"] = scenario.warnings;
    json["settings"] = scenario.settings.ToJson();
  }
  return json;
}

}  // namespace

Json CheckJson(const CheckResult& result, const Settings& overrides) {
  Json json = {{"version", Version()},
               {"warnings", result.warnings},
               {"settings", GivenFlags(overrides)},
               {"passed", result.passed}};
  for (std::size_t i = 0; i < kVerdictNames.size(); ++i) {
    json["counts"][kVerdictNames[i]] =
        CountOf(static_cast<ScenarioResult::Verdict>(i), result.scenarios);
  }
  json["baselines_written"] = result.baselines_written;
  Json& scenarios = json["scenarios"] = Json::array();
  for (const ScenarioResult& one : result.scenarios) scenarios.push_back(ScenarioJson(one));
  return json;
}

}  // namespace kvsim::internal
