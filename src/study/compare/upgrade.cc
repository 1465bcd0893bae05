#include "study/compare/upgrade.h"

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_format.h"
#include "base/quantity.h"
#include "settings/rows.h"
#include "settings/table.h"
#include "study/compare/measures.h"
#include "study/compare/prose.h"
#include "study/deployment/defaults.h"
#include "study/metric/turning_away.h"

namespace kvsim::internal {
namespace {

std::vector<std::string> EffectsOfUpgrade(std::span<const ComparedRun> runs, std::size_t from,
                                          std::size_t to) {
  std::vector<std::string> effects;
  for (const Standings& on : StandingsOf(runs)) {
    const bool improves = on.Beats(to, from);
    if (!improves && !on.Beats(from, to)) continue;
    effects.push_back(absl::StrFormat(
        "%s %s from %s to %s", improves == on.measure().higher_is_better ? "raises" : "lowers",
        on.measure().name, on.Text(from), on.Text(to)));
  }
  return effects;
}

// The release's own choices, which the user can pin.
std::vector<std::string> DefaultsMoved(const Settings& given, const RunSummary& before,
                                       const RunSummary& after) {
  std::vector<std::string> moved;
  for (const std::string& name : SettingNames(kForRun)) {
    if (given.IsGiven(name) || SettingNamed(name).type == SettingType::kSize) continue;
    const auto text_in = [&](const RunSummary& run) {
      return run.settings.Has(name) ? run.settings.ToText(name) : "none";
    };
    if (text_in(before) == text_in(after)) continue;
    moved.push_back(absl::StrFormat("--%s from %s to %s", name, text_in(before), text_in(after)));
  }
  const auto pool_of = [](const RunSummary& run) {
    return FormatBytes(run.pool.bytes.value_or(0));
  };
  if (pool_of(before) != pool_of(after)) {
    moved.push_back(absl::StrFormat("the pool from %s to %s", pool_of(before), pool_of(after)));
  }
  return moved;
}

}  // namespace

bool ComparesReleases(const Comparison& comparison) {
  const std::vector<Varied>& varied = comparison.runs[0].varied;
  return varied.size() == 1 && varied[0].name == kSetting.engine_version.name;
}

void ExplainUpgrade(std::span<const Job> jobs, Comparison& comparison) {
  if (!ComparesReleases(comparison)) return;
  const std::vector<ComparedRun>& runs = comparison.runs;
  std::vector<std::pair<ReleaseNumber, std::size_t>> releases;
  for (std::size_t row = 0; row < runs.size(); ++row) {
    if (runs[row].run) releases.emplace_back(ReleaseOf(jobs[row].settings).profile->since, row);
  }
  const auto [oldest, newest] = std::ranges::minmax(releases);
  const std::optional<RunSummary>& before = runs[oldest.second].run;
  const std::optional<RunSummary>& after = runs[newest.second].run;
  if (!before || !after || oldest.first == newest.first) return;

  std::vector<std::string> effects = EffectsOfUpgrade(runs, oldest.second, newest.second);
  if (const std::string now = TurnedAwayText(*after), was = TurnedAwayText(*before); now != was) {
    effects.insert(effects.begin(),
                   absl::StrFormat("changes the requests turned away from %s to %s",
                                   was.empty() ? "none" : was, now.empty() ? "none" : now));
  }
  const EngineRelease from = ReleaseOf(jobs[oldest.second].settings);
  comparison.verdict.text = absl::StrFormat(
      "On this trace, upgrading %s from %s to %s %s. %s", from.profile->title, from.version,
      ReleaseOf(jobs[newest.second].settings).version,
      effects.empty() ? "changes nothing by more than chance" : Listed(effects, "and"),
      comparison.verdict.text);
  const std::vector<std::string> moved = DefaultsMoved(jobs[0].settings, *before, *after);
  if (moved.empty()) return;
  comparison.notes.insert(comparison.notes.begin(),
                          "Where you set nothing, the upgrade moves " + Listed(moved, "and") + ".");
}

}  // namespace kvsim::internal
