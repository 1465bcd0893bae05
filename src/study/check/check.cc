#include "kvsim/check.h"

#include <algorithm>
#include <iterator>
#include <set>
#include <span>
#include <utility>

#include "absl/strings/str_format.h"
#include "base/fail.h"
#include "base/output.h"
#include "policy/profile/profile.h"
#include "settings/rows.h"
#include "study/batch/command_line.h"
#include "study/batch/runs.h"
#include "study/check/baseline.h"
#include "study/check/check_json.h"
#include "study/check/explain.h"
#include "study/check/judge.h"
#include "study/check/shrink.h"
#include "study/deployment/defaults.h"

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
  std::vector<Judgement> ChecksOf(const Scenario& scenario, std::span<const Attempt> runs,
                                  Baseline& baseline);
  ScenarioResult Judge(const Scenario& scenario, std::span<const Attempt> runs, Baseline& baseline);
  std::string ReleaseHint(const Scenario& scenario, Baseline& baseline) const;
  void Diagnose(const Scenario& scenario, const Condition& failed, Judgement& check);

  const CheckQuery& query_;
  const BatchOptions& options_;
  Outputs& outputs_;
  std::optional<Shrinker> shrinker_;
  std::set<std::string> warned_;  // each is told once, for the first scenario that has it
  CheckResult result_;
};

std::vector<Judgement> Judgements(const Scenario& scenario, std::span<const Attempt> runs,
                                  Baseline& baseline) {
  runs = runs.first(1 + scenario.repeats);
  std::vector<Judgement> checks;
  checks.reserve(scenario.require.size());
  for (const Condition& condition : scenario.require) {
    checks.push_back(JudgeCondition(condition, runs));
  }
  if (scenario.baseline.empty()) return checks;
  std::ranges::move(JudgeDrift(scenario, baseline[scenario.name], runs),
                    std::back_inserter(checks));
  return checks;
}

// A scenario that names no release follows the newest, which moves as kvsim is upgraded. This tells
// whether that is why it fails.
std::string Checker::ReleaseHint(const Scenario& scenario, Baseline& baseline) const {
  if (scenario.job.settings.IsGiven(kSetting.engine_version)) return "";
  const EngineRelease followed = ReleaseOf(scenario.job.settings);
  for (const EngineProfile* profile : EngineProfiles()) {
    if (profile->engine != followed.profile->engine || profile == followed.profile ||
        profile->release.empty()) {
      continue;
    }
    const std::string version = FindEngineRelease(profile->engine, profile->release).version;
    Job job = scenario.job;
    job.settings.Set(kSetting.engine_version, version);
    std::vector<Job> batch;
    AddWithRepeats(job, scenario.repeats, batch);
    const std::vector<Attempt> runs = RunBatch(batch, options_);
    try {
      if (!std::ranges::all_of(Judgements(scenario, runs, baseline), &Judgement::passed)) continue;
    } catch (const Error&) {
      continue;  // that release cannot run it
    }
    return absl::StrFormat(
        "The scenario names no release, so it follows %s. It passes with engine-version = \"%s\": "
        "set that if you still serve with it.",
        followed.Followed(), version);
  }
  return "";
}

void Checker::Diagnose(const Scenario& scenario, const Condition& failed, Judgement& check) {
  const Job job = Repeat(scenario.job, check.repeat);
  check.event = ExplainFailure(job, failed, options_.replay);
  check.command = ShellCommand("run", scenario.trace_paths, GivenFlags(job.settings));
  if (shrinker_ && check.kind == Judgement::Kind::kRequire) {
    check.shrunk = shrinker_->Shrink(scenario, job, failed);
  }
}

// Throws Error if the scenario cannot be judged.
std::vector<Judgement> Checker::ChecksOf(const Scenario& scenario, std::span<const Attempt> runs,
                                         Baseline& baseline) {
  if (query_.update_baseline && !scenario.baseline.empty()) {
    baseline[scenario.name] = MeasureBaseline(scenario, runs, result_.warnings);
  }
  std::vector<Judgement> checks = Judgements(scenario, runs, baseline);
  if (const auto failed = std::ranges::find(checks, false, &Judgement::passed);
      failed != checks.end()) {
    failed->hint = ReleaseHint(scenario, baseline);
  }
  const auto compare_with = [&](Judgement::Kind engine, const auto& find_departure) {
    if (!find_departure) return;
    const std::optional<std::string> departure = find_departure(scenario.job);
    checks.push_back({.kind = engine, .passed = !departure, .departure = departure.value_or("")});
  };
  compare_with(Judgement::Kind::kVllm, query_.find_vllm_departure);
  compare_with(Judgement::Kind::kSglang, query_.find_sglang_departure);
  return checks;
}

ScenarioResult Checker::Judge(const Scenario& scenario, std::span<const Attempt> runs,
                              Baseline& baseline) {
  ScenarioResult judged{.name = scenario.name, .file = scenario.file, .line = scenario.line};
  try {
    const std::optional<RunSummary>& exact = runs[0].run;
    if (!exact) Fail("%s", runs[0].error);
    judged.checks = ChecksOf(scenario, runs, baseline);
    judged.warnings = exact->warnings;
    judged.settings = exact->settings;
  } catch (const Error& error) {
    judged.status = ScenarioResult::Verdict::kError;
    judged.error = error.what();
    result_.errors.push_back(About(scenario, judged.error));
  }
  for (const std::string& warning : judged.warnings) {
    if (warned_.insert(warning).second) result_.warnings.push_back(About(scenario, warning));
  }
  for (std::size_t i = 0; i < judged.checks.size(); ++i) {
    Judgement& check = judged.checks[i];
    if (check.passed) continue;
    judged.status = ScenarioResult::Verdict::kFailed;
    if (check.is_of_real_engine()) continue;
    const Condition drift{.metric = check.metric, .bound = check.actual};
    Diagnose(scenario, i < scenario.require.size() ? scenario.require[i] : drift, check);
  }
  return judged;
}

void Checker::CheckFile(const std::vector<Scenario>& scenarios) {
  const std::string path = BaselinePath(scenarios[0].file);
  const bool has_baseline =
      std::ranges::any_of(scenarios, [](const Scenario& one) { return !one.baseline.empty(); });
  Baseline baseline = has_baseline && !query_.update_baseline ? ReadBaseline(path) : Baseline();
  std::vector<Job> batch;
  for (const Scenario& one : scenarios) AddWithRepeats(one.job, RepeatsOf(one), batch);
  const std::vector<Attempt> attempts = RunBatch(batch, options_);

  const std::size_t errors_before = result_.errors.size();
  for (std::span<const Attempt> rest = attempts; const Scenario& scenario : scenarios) {
    const std::span<const Attempt> runs = rest.first(1 + RepeatsOf(scenario));
    rest = rest.subspan(runs.size());
    result_.scenarios.push_back(Judge(scenario, runs, baseline));
  }
  if (has_baseline && query_.update_baseline && result_.errors.size() == errors_before) {
    outputs_.Open(path).Write(BaselineText(baseline));
    result_.baselines_written.push_back(path);
  }
}

CheckResult Checker::Finish() {
  outputs_.Commit();
  result_.passed =
      CountOf(ScenarioResult::Verdict::kPassed, result_.scenarios) == std::ssize(result_.scenarios);
  result_.summary = CheckJson(result_, query_.overrides);
  return std::move(result_);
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
      if (scenario.job.settings.Has(kSetting.model))
        inputs.insert(scenario.job.settings.Get(kSetting.model));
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
