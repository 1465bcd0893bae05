#include <algorithm>
#include <filesystem>
#include <memory>
#include <set>
#include <utility>

#include "absl/strings/str_format.h"
#include "base/fail.h"
#include "base/suggest.h"
#include "kvsim/check.h"
#include "settings/rows.h"
#include "settings/sources.h"
#include "settings/table.h"
#include "settings/toml.h"
#include "study/batch/grid.h"
#include "study/deployment/model.h"
#include "study/metric/turning_away.h"

namespace kvsim {

using namespace internal;

namespace {

// A [[scenario]], or the [defaults] that each starts from.
struct ScenarioDraft {
  Scenario scenario;
  Sweep sweep;
  std::vector<Status> allowed;
};

// Gives an Error from `read` the place of `node`.
template <typename Read>
auto ReadAt(const toml::node& node, const Read& read) {
  try {
    return read();
  } catch (const Error& error) {
    Fail("%s: %s", Where(node), error.what());
  }
}

std::string StringIn(const toml::node& node, std::string_view key) {
  const std::string text = node.value_or("");
  if (text.empty()) Fail("%s: %s takes text in quotes", Where(node), key);
  return text;
}

// A list's items, or the value itself.
std::vector<const toml::node*> ItemsIn(const toml::node& node) {
  if (!node.is_array()) return {&node};
  std::vector<const toml::node*> items;
  for (const toml::node& item : *node.as_array()) items.push_back(&item);
  return items;
}

// A metric's path may be one quoted key, or dotted keys, which TOML reads as nested tables.
void ReadTolerances(const toml::node& node, const std::string& metric, Scenario& scenario) {
  if (const toml::table* table = node.as_table()) {
    for (const auto& [key, inner] : *table) {
      ReadTolerances(inner, metric + (metric.empty() ? "" : ".") + std::string(key), scenario);
    }
  } else if (metric.empty()) {
    Fail(R"(%s: baseline takes a table, as in { "latency.ttft_ms.p50" = "+5%%" })", Where(node));
  } else {
    const std::string text = StringIn(node, R"(a tolerance, such as "+5%",)");
    scenario.baseline[metric] = ReadAt(node, [&] { return Tolerance::Parse(text); });
  }
}

void ReadScenarioKey(std::string_view key, const toml::node& node, ScenarioDraft& draft) {
  Scenario& scenario = draft.scenario;
  if (key == "name") {
    scenario.title = StringIn(node, key);
  } else if (key == "trace") {
    scenario.trace_paths.clear();
    const auto folder = std::filesystem::path(scenario.file).parent_path();
    for (const auto* item : ItemsIn(node)) {
      scenario.trace_paths.push_back(folder / StringIn(*item, key));
    }
  } else if (key == "require") {
    for (const auto* item : ItemsIn(node)) {
      const std::string text = StringIn(*item, key);
      scenario.require.push_back(ReadAt(*item, [&] { return Condition::Parse(text); }));
    }
  } else if (key == "allow") {
    draft.allowed.clear();
    for (const auto* item : ItemsIn(node)) {
      const std::string way = StringIn(*item, key);
      draft.allowed.push_back(ReadAt(*item, [&] { return WayToTurnAway(way); }));
    }
  } else if (key == "baseline") {
    ReadTolerances(node, "", scenario);
  } else if (key == "repeats") {
    const std::int64_t repeats = node.value_exact<std::int64_t>().value_or(-1);
    if (repeats < 0 || repeats > kMaxRepeats) {
      Fail("%s: repeats must be a whole number from 0 to %d", Where(node), kMaxRepeats);
    }
    scenario.repeats = static_cast<int>(repeats);
  } else if (FindSetting(key) || key == "prefill") {
    SetFromToml(key, node, draft.sweep);
  } else {
    std::vector<std::string> keys = SettingNames(kForRun);
    keys.insert(keys.end(), {"name", "trace", "serve", "require", "allow", "baseline", "repeats"});
    Fail("%s: unknown key \"%s\"%s", Where(node), key, DidYouMean(key, keys));
  }
}

ScenarioDraft ReadScenarioTable(const toml::node& node, ScenarioDraft draft) {
  if (!node.is_table()) Fail("%s: write [defaults] and [[scenario]] as tables", Where(node));
  // A table's own keys win over its `serve`, and that wins over [defaults].
  Sweep inherited = std::exchange(draft.sweep, {});
  draft.sweep.fixed.SetDefault(kSetting.ignore_unmodelled,
                               inherited.fixed.Get(kSetting.ignore_unmodelled));
  for (const auto& [key, value] : *node.as_table()) {
    if (key != "serve") ReadScenarioKey(key, value, draft);
  }
  if (const toml::node* serve = node.as_table()->get("serve"))
    SetFromToml("serve", *serve, draft.sweep);
  Overlay(inherited, draft.sweep);
  draft.sweep = std::move(inherited);
  draft.scenario.line = static_cast<int>(node.source().begin.line);
  return draft;
}

void ForbidTurningAway(ScenarioDraft& draft) {
  std::vector<Condition>& require = draft.scenario.require;
  for (const Status way : ForbiddenWays(draft.allowed, require)) {
    require.push_back(Condition::Parse(CountMetric(way) + " == 0"));
    require.back().text += absl::StrFormat(" (or allow = [\"%s\"])", Name(way));
  }
}

using TraceSources = std::map<std::vector<std::string>, TraceSource>;

void ExpandScenario(ScenarioDraft draft, const Settings& overrides, TraceSources& sources,
                    std::vector<Scenario>& scenarios) {
  const Scenario& base = draft.scenario;
  if (base.title.empty()) Fail("the scenario needs a name");
  if (base.trace_paths.empty()) Fail("scenario \"%s\" needs a trace", base.title);
  if (base.require.empty() && base.baseline.empty()) {
    Fail("scenario \"%s\" has no condition; give it require or baseline", base.title);
  }
  ForbidTurningAway(draft);
  // By name, so that moving a line does not rename the combinations in the baseline.
  std::ranges::sort(draft.sweep.axes, {}, &Sweep::Axis::name);
  TraceSource& source = sources.try_emplace(base.trace_paths, base.trace_paths).first->second;
  // A list that a flag has cut to one value still names the combination, as in the baseline.
  for (Settings& settings : Combinations(Sweep(draft.sweep).Merge({.fixed = overrides}))) {
    const std::string varied = VariedLabel(VariedIn(settings, draft.sweep));
    Scenario& scenario = scenarios.emplace_back(base);
    scenario.name = varied.empty() ? base.title : base.title + " [" + varied + "]";
    scenario.job = {
        .trace = source.For(settings), .settings = std::move(settings), .models = base.job.models};
  }
  if (scenarios.size() > kMaxGridCells) Fail("the file has over %d combinations", kMaxGridCells);
}

}  // namespace

std::vector<Scenario> LoadScenarios(const std::string& file, const Settings& overrides) {
  const toml::table root = ReadToml(file);
  ScenarioDraft defaults{
      .scenario = {.file = file, .job = {.models = std::make_shared<ModelCache>()}}};
  for (const auto& [key, node] : root) {
    if (key == "defaults") {
      defaults = ReadScenarioTable(node, defaults);
    } else if (key != "scenario") {
      Fail("%s: \"%s\" is neither [defaults] nor [[scenario]]; move it under one of them",
           Where(node), key.str());
    }
  }
  std::vector<Scenario> scenarios;
  TraceSources sources;
  std::set<std::string> names;
  const toml::node* tables = root.get("scenario");
  for (const toml::node* table : tables ? ItemsIn(*tables) : std::vector<const toml::node*>()) {
    ScenarioDraft draft = ReadScenarioTable(*table, defaults);
    ReadAt(*table, [&] { ExpandScenario(std::move(draft), overrides, sources, scenarios); });
    for (std::size_t i = names.size(); i < scenarios.size(); ++i) {
      if (!names.insert(scenarios[i].name).second) {
        Fail("%s: a second scenario is named \"%s\"", Where(*table), scenarios[i].name);
      }
    }
  }
  if (scenarios.empty()) Fail("%s:1: the file has no [[scenario]], so it checks nothing", file);
  return scenarios;
}

}  // namespace kvsim
