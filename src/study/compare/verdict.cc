#include "study/compare/verdict.h"

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>
#include <optional>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "study/batch/grid.h"
#include "study/metric/metric_text.h"

namespace kvsim::internal {
namespace {

constexpr Measure kMeasures[] = {
    {"ledger.mean.waste_fraction", "waste", false, 0.01, 0},
    {"ledger.peak.allocated_bytes", "peak allocated", false, 0, 0.05},
    {"prefix.hit_rate", "hit rate", true, 0.01, 0},
    {"preemptions.total", "preemptions", false, 2, 0.1, true},
    {"latency.ttft_ms.p99", "TTFT p99", false, 1, 0.1},
    {"latency.tpot_ms.p99", "TPOT p99", false, 0.1, 0.1},
    {"throughput.output_tokens_per_s", "output tokens/s", true, 0, 0.02},
    {"slo.attainment", "SLO attainment", true, 0.01, 0},
};

// One row's standing on one measure.
struct Standing {
  std::size_t row = 0;
  double value = 0;  // the mean, if every row has repeats
  double noise = 0;  // the range of its repeats, or else of the first row's
  Tokens block_size = 0;
  double unseen = 0;  // what sharing finer than the trace's hashes could add
};

std::vector<Standing> StandingsOn(const Measure& measure, const Json& runs,
                                  const std::vector<std::size_t>& rows) {
  const auto spread_of = [&](const Json& run) {
    return run.value("spread", Json::object()).value(measure.metric, Json());
  };
  const auto has_spread = [](const Json& run) { return run.contains("spread"); };
  const bool all_repeated = std::ranges::all_of(rows, [&](auto i) { return has_spread(runs[i]); });
  const auto first = std::ranges::find_if(runs.get_ref<const Json::array_t&>(), has_spread);
  std::vector<Standing> standings;
  for (const std::size_t row : rows) {
    const std::optional<double> exact = NumberAt(runs[row], measure.metric);
    if (!exact) continue;
    Standing& standing = standings.emplace_back(Standing{.row = row, .value = *exact});
    standing.block_size = runs[row]["pool"]["block_size"];
    if (measure.metric == "prefix.hit_rate") {
      standing.unseen = AsNumber(runs[row]["unseen_hit_rate"]).value_or(0);
    }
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

// Between block sizes, hits that the trace cannot show may close a gap.
bool IsMaterial(const Measure& measure, const Standing& better, const Standing& worse) {
  const double unseen =
      better.block_size == worse.block_size ? 0 : std::max(0.0, worse.unseen - better.unseen);
  const double larger = std::max(better.value, worse.value);
  const double noise =
      std::max({better.noise, worse.noise, measure.is_count ? std::sqrt(larger) : 0});
  return std::abs(better.value - worse.value) - unseen >
         std::max({measure.least_gap, measure.least_share * larger, 2 * noise});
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

// The runs that may be called best. An overloaded one looks good on some measures only because it
// holds work back, so it takes part only if all are overloaded.
std::vector<std::size_t> Contenders(const Json& runs, std::vector<std::size_t> rows) {
  std::erase_if(rows, [&](std::size_t row) { return HasMark(runs[row], "backend"); });
  const auto overloaded = [&](std::size_t row) { return HasMark(runs[row], "overloaded"); };
  if (!std::ranges::all_of(rows, overloaded)) std::erase_if(rows, overloaded);
  return rows;
}

// The standings that are materially worse than the first.
std::vector<Standing> Beaten(const Measure& measure, std::vector<Standing> standings) {
  if (standings.empty()) return standings;
  std::erase_if(standings, [&, best = standings[0]](const Standing& standing) {
    return !IsMaterial(measure, best, standing);
  });
  return standings;
}

std::string VerdictText(const Json& runs, std::size_t judged, const std::vector<std::size_t>& best,
                        const std::vector<std::string>& measures) {
  const std::string among =
      judged < runs.size() ? " among the runs that served the most requests" : "";
  if (judged == 1 && !best.empty()) {
    return absl::StrFormat("Best: %s. Every other run served fewer requests or could not start.",
                           RowNames(runs, best));
  }
  if (measures.empty()) {
    return absl::StrFormat(
        "No material difference%s: every gap is small, or within what chance and the trace's "
        "resolution leave open.",
        among);
  }
  const std::string lead =
      best.empty() ? absl::StrFormat("No run is best on every measure%s", among)
                   : absl::StrFormat("%s%s: %s", best.size() > 1 ? "Equally good" : "Best", among,
                                     RowNames(runs, best));
  const std::string others = absl::StrJoin(measures.begin(), measures.end() - 1, ", ");
  return absl::StrFormat("%s. The runs differ in %s%s%s.", lead, others,
                         others.empty() ? "" : " and ", measures.back());
}

}  // namespace

std::span<const Measure> Measures() { return kMeasures; }

bool HasMark(const Json& run, std::string_view kind) { return run["marks"].contains(kind); }

Json VerdictOn(const Json& runs) {
  std::vector<std::size_t> judged;
  for (std::size_t row = 0; row < runs.size(); ++row) {
    if (!runs[row].contains("error") && !HasMark(runs[row], "turned_away")) judged.push_back(row);
  }
  if (std::ranges::all_of(judged, [&](auto row) { return runs[row]["tokens"]["output"] == 0; })) {
    return {{"text", "No run served any request."},
            {"best", Json::array()},
            {"differences", Json::array()}};
  }
  const std::vector<std::size_t> contenders = Contenders(runs, judged);
  std::vector<std::size_t> best = contenders;
  std::vector<std::string> measures;
  Json differences = Json::array();
  for (const Measure& measure : kMeasures) {
    for (const Standing& standing : Beaten(measure, StandingsOn(measure, runs, contenders))) {
      std::erase(best, standing.row);
    }
    const std::vector<Standing> standings = StandingsOn(measure, runs, judged);
    const std::vector<Standing> beaten = Beaten(measure, standings);
    if (beaten.empty()) continue;
    const auto at = [&](const Standing& standing) {
      return absl::StrFormat("%s at %s", MetricText(measure.metric, standing.value),
                             RowNames(runs, {standing.row}));
    };
    measures.emplace_back(measure.name);
    differences.push_back({{"metric", measure.metric},
                           {"best", standings[0].row},
                           {"worst", beaten.back().row},
                           {"text", absl::StrFormat("%s: from %s to %s", measure.name,
                                                    at(standings[0]), at(beaten.back()))}});
  }
  if (measures.empty() && judged.size() > 1) best.clear();
  return {{"text", VerdictText(runs, judged.size(), best, measures)},
          {"best", best},
          {"differences", differences}};
}

}  // namespace kvsim::internal
