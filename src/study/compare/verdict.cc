#include "study/compare/verdict.h"

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>
#include <optional>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "study/batch/metric_text.h"
#include "study/batch/runs.h"

namespace kvsim {
namespace {

constexpr Measure kMeasures[] = {
    {"ledger.mean.waste_fraction", "waste", false, 0.01, 0},
    {"ledger.peak.allocated_bytes", "peak allocated", false, 0, 0.05},
    {"prefix.hit_rate", "hit rate", true, 0.01, 0},
    {"preemptions.total", "preemptions", false, 2, 0.1},
    {"latency.ttft_ms.p99", "TTFT p99", false, 1, 0.05},
    {"latency.tpot_ms.p99", "TPOT p99", false, 0.1, 0.05},
    {"throughput.output_tokens_per_s", "output tokens/s", true, 0, 0.02},
    {"slo.attainment", "SLO attainment", true, 0.01, 0},
};

// One row's standing on one measure.
struct Standing {
  std::size_t row = 0;
  double value = 0;  // the mean, if every row has repeats
  double noise = 0;  // the range of its repeats, or else of the first row's
};

std::vector<Standing> StandingsOn(const Measure& measure, const Json& runs,
                                  const std::vector<std::size_t>& rows) {
  const auto spread_of = [&](const Json& run) {
    return run.value("spread", Json::object()).value(measure.metric, Json());
  };
  const auto has_spread = [](const Json& run) { return run.contains("spread"); };
  const bool all_repeated = std::ranges::all_of(rows, [&](auto i) { return has_spread(runs[i]); });
  const auto first = std::find_if(runs.begin(), runs.end(), has_spread);
  std::vector<Standing> standings;
  for (const std::size_t row : rows) {
    const std::optional<double> exact = NumberAt(runs[row], measure.metric);
    if (!exact) continue;
    Standing& standing = standings.emplace_back(Standing{.row = row, .value = *exact});
    const Json spread = spread_of(all_repeated ? runs[row] : *first);
    if (spread.is_null()) continue;
    standing.noise = spread["max"].get<double>() - spread["min"].get<double>();
    if (all_repeated) standing.value = spread["mean"];
  }
  std::ranges::stable_sort(standings, {}, [&](const Standing& standing) {
    return measure.higher_is_better ? -standing.value : standing.value;
  });
  return standings;
}

bool IsMaterial(const Measure& measure, const Standing& a, const Standing& b) {
  return std::abs(a.value - b.value) >
         std::max({measure.least_gap, measure.least_share * std::max(a.value, b.value),
                   2 * std::max(a.noise, b.noise)});
}

std::string RowNames(const Json& runs, const std::vector<std::size_t>& rows) {
  constexpr std::size_t kMostNamed = 4;
  std::vector<std::string> names;
  for (const std::size_t row : rows) {
    if (names.size() < kMostNamed) names.push_back(VariedLabel(runs[row]["varied"]));
  }
  const std::size_t more = rows.size() - names.size();
  return absl::StrJoin(names, "; ") + (more > 0 ? absl::StrFormat("; and %d more", more) : "");
}

std::string VerdictText(const Json& runs, std::size_t judged, const std::vector<std::size_t>& best,
                        const std::vector<std::string>& gaps) {
  const std::string among =
      judged < runs.size() ? " among the runs that served the most requests" : "";
  if (judged == 1 && !best.empty()) {
    return absl::StrFormat("Best: %s. Every other run served fewer requests or could not start.",
                           RowNames(runs, best));
  }
  if (gaps.empty()) {
    return absl::StrFormat(
        "No material difference%s: every gap is small, or within twice the spread of jittered "
        "repeats.",
        among);
  }
  const std::string lead =
      best.empty() ? absl::StrFormat("No run is best on every measure%s", among)
                   : absl::StrFormat("Best%s, or as good as the best on every measure: %s", among,
                                     RowNames(runs, best));
  return absl::StrFormat("%s. What differs, from best to worst: %s.", lead,
                         absl::StrJoin(gaps, "; "));
}

}  // namespace

std::span<const Measure> Measures() { return kMeasures; }

bool HasMark(const Json& run, std::string_view kind) { return run["marks"].contains(kind); }

Json VerdictOn(const Json& runs) {
  std::vector<std::size_t> judged;
  for (std::size_t row = 0; row < runs.size(); ++row) {
    if (!runs[row].contains("error") && !HasMark(runs[row], "turned_away")) judged.push_back(row);
  }
  std::vector<bool> beaten(runs.size());
  std::vector<std::string> gaps;
  Json differences = Json::array();
  for (const Measure& measure : kMeasures) {
    const std::vector<Standing> standings = StandingsOn(measure, runs, judged);
    const Standing* worst = nullptr;
    for (const Standing& standing : standings) {
      if (!IsMaterial(measure, standings[0], standing)) continue;
      beaten[standing.row] = true;
      worst = &standing;
    }
    if (!worst) continue;
    const auto at = [&](const Standing& standing) {
      return absl::StrFormat("%s at %s", MetricText(measure.metric, standing.value),
                             RowNames(runs, {standing.row}));
    };
    gaps.push_back(absl::StrFormat("%s, %s to %s", measure.name, at(standings[0]), at(*worst)));
    differences.push_back(
        {{"metric", measure.metric}, {"best", standings[0].row}, {"worst", worst->row}});
  }
  std::vector<std::size_t> best;
  for (const std::size_t row : judged) {
    const bool stands_out = !gaps.empty() || judged.size() == 1;
    if (stands_out && !beaten[row] && !HasMark(runs[row], "backend")) best.push_back(row);
  }
  return {{"text", VerdictText(runs, judged.size(), best, gaps)},
          {"best", best},
          {"differences", differences}};
}

}  // namespace kvsim
