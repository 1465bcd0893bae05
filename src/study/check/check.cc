#include "kvsim/check.h"

#include <algorithm>
#include <set>
#include <span>
#include <utility>

#include "base/fail.h"
#include "base/output.h"
#include "kvsim/version.h"
#include "study/batch/command_line.h"
#include "study/batch/runs.h"
#include "study/check/baseline.h"
#include "study/check/explain.h"
#include "study/check/judge.h"
#include "study/check/shrink.h"

namespace kvsim {

using namespace internal;

namespace {

class Checker {
 public:
  Checker(const CheckQuery& query, const BatchOptions& options, Outputs& outputs)
      : query_(query), options_(options), outputs_(outputs) {
    if (query.shrink_folder) shrinker_.emplace(*query.shrink_folder, outputs, options);
  }

  void CheckFile(const std::vector<Scenario>& scenarios);
  CheckResult Finish();

 private:
  // A new baseline's spread is measured even for a scenario that asks for no repeats.
  int RepeatsOf(const Scenario& scenario) const {
    const bool measures = query_.update_baseline && !scenario.baseline.empty();
    return std::max(scenario.repeats, measures ? kUsualRepeats : 0);
  }
  Json ChecksOf(const Scenario& scenario, std::span<const JobResult> runs, Baseline& baseline);
  void Diagnose(const Scenario& scenario, const Condition& failed, Json& check);
  // Each is told once, for the first scenario that has it.
  void PassOnWarnings(const Scenario& scenario, const Json& warnings) {
    for (const std::string warning : warnings) {
      if (warned_.insert(warning).second) warnings_.push_back(About(scenario, warning));
    }
  }

  const CheckQuery& query_;
  const BatchOptions& options_;
  Outputs& outputs_;
  std::optional<Shrinker> shrinker_;
  Json scenarios_ = Json::array();
  Json warnings_ = Json::array();
  std::set<std::string> warned_;
  std::vector<std::string> errors_;
  std::vector<std::string> baselines_written_;
};

void Checker::Diagnose(const Scenario& scenario, const Condition& failed, Json& check) {
  const Job job = Repeat(scenario.job, check.value("repeat", 0));
  check["event"] = ExplainFailure(job, failed, options_.replay);
  check["command"] = ShellCommand("run", scenario.trace_paths, GivenFlags(job.settings));
  if (shrinker_ && check["kind"] == "require") {
    check["shrunk"] = shrinker_->Shrink(scenario, job, failed);
  }
}

// Throws Error if the scenario cannot be judged.
Json Checker::ChecksOf(const Scenario& scenario, std::span<const JobResult> runs,
                       Baseline& baseline) {
  if (query_.update_baseline && !scenario.baseline.empty()) {
    baseline[scenario.name] = MeasureBaseline(scenario, runs, warnings_);
  }
  runs = runs.first(1 + scenario.repeats);
  Json checks = Json::array();
  for (const Condition& condition : scenario.require) {
    checks.push_back(JudgeCondition(condition, runs));
  }
  if (scenario.baseline.empty()) return checks;
  for (Json& check : JudgeDrift(scenario, baseline[scenario.name], runs)) {
    checks.push_back(std::move(check));
  }
  return checks;
}

void Checker::CheckFile(const std::vector<Scenario>& scenarios) {
  const std::string path = BaselinePath(scenarios[0].file);
  const bool has_baseline =
      std::ranges::any_of(scenarios, [](const Scenario& one) { return !one.baseline.empty(); });
  Baseline baseline = has_baseline && !query_.update_baseline ? ReadBaseline(path) : Baseline();
  std::vector<Job> batch;
  for (const Scenario& one : scenarios) AddWithRepeats(one.job, RepeatsOf(one), batch);
  const std::vector<JobResult> results = RunBatch(batch, options_);

  const std::size_t errors_before = errors_.size();
  for (std::span<const JobResult> rest = results; const Scenario& scenario : scenarios) {
    const std::span<const JobResult> runs = rest.first(1 + RepeatsOf(scenario));
    rest = rest.subspan(runs.size());
    Json entry = {{"name", scenario.name},
                  {"file", scenario.file},
                  {"line", scenario.line},
                  {"status", "passed"},
                  {"checks", Json::array()}};
    try {
      entry["checks"] = ChecksOf(scenario, runs, baseline);
      if (query_.find_vllm_departure) {
        const std::optional<std::string> departure = query_.find_vllm_departure(scenario.job);
        entry["checks"].push_back(
            {{"kind", "vllm"}, {"passed", !departure}, {"departure", departure.value_or("")}});
      }
      entry["warnings"] = runs[0].summary["warnings"];
      entry["settings"] = runs[0].summary["settings"];
      PassOnWarnings(scenario, entry["warnings"]);
    } catch (const Error& error) {
      entry.update({{"status", "error"}, {"error", error.what()}});
      errors_.push_back(About(scenario, error.what()));
    }
    for (std::size_t i = 0; i < entry["checks"].size(); ++i) {
      Json& check = entry["checks"][i];
      if (check["passed"]) continue;
      entry["status"] = "failed";
      if (check["kind"] == "vllm") continue;
      const Condition drift{.metric = check["metric"], .bound = check["actual"]};
      Diagnose(scenario, i < scenario.require.size() ? scenario.require[i] : drift, check);
    }
    scenarios_.push_back(std::move(entry));
  }
  if (has_baseline && query_.update_baseline && errors_.size() == errors_before) {
    outputs_.Open(path).Write(BaselineText(baseline));
    baselines_written_.push_back(path);
  }
}

CheckResult Checker::Finish() {
  outputs_.Commit();
  Json counts = {{"passed", 0}, {"failed", 0}, {"error", 0}};
  for (const Json& scenario : scenarios_) {
    Json& count = counts[scenario["status"].get<std::string>()];
    count = count.get<int>() + 1;
  }
  const bool passed = counts["passed"] == scenarios_.size();
  return {.summary = {{"version", Version()},
                      {"warnings", std::move(warnings_)},
                      {"settings", GivenFlags(query_.overrides)},
                      {"passed", passed},
                      {"counts", counts},
                      {"baselines_written", baselines_written_},
                      {"scenarios", std::move(scenarios_)}},
          .passed = passed,
          .errors = std::move(errors_)};
}

}  // namespace

CheckResult Check(const std::vector<std::string>& files, const CheckQuery& query,
                  const BatchOptions& options) {
  if (files.empty()) Fail("check needs a scenario file");
  std::set<std::string> inputs(files.begin(), files.end());
  std::vector<std::vector<Scenario>> suites;
  for (const std::string& file : files) {
    for (const Scenario& scenario : suites.emplace_back(LoadScenarios(file, query.overrides))) {
      inputs.insert(scenario.trace_paths.begin(), scenario.trace_paths.end());
      if (scenario.job.settings.Has("model")) inputs.insert(scenario.job.settings.Text("model"));
    }
  }
  Outputs outputs;
  for (const std::string& input : inputs) {
    outputs.Protect(input);
    if (query.on_input) query.on_input(input);
  }
  for (const std::string& file : files) {
    if (query.on_input) query.on_input(BaselinePath(file));
  }
  Checker checker(query, options, outputs);
  for (const std::vector<Scenario>& scenarios : suites) checker.CheckFile(scenarios);
  return checker.Finish();
}

}  // namespace kvsim
