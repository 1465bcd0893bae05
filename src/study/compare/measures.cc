#include "study/compare/measures.h"

#include <algorithm>
#include <cmath>

#include "study/metric/metric_text.h"
#include "study/metric/summary_json.h"

namespace kvsim::internal {
namespace {

constexpr Measure kMeasures[] = {
    {"slo.attainment", "SLO attainment", Concern::kSlo, true, 0.01, 0},
    {"throughput.output_tokens_per_s", "output tokens/s", Concern::kService, true, 0, 0.02},
    {"latency.ttft_ms.p99", "TTFT p99", Concern::kService, false, 1, 0.1},
    {"latency.tpot_ms.p99", "TPOT p99", Concern::kService, false, 0.1, 0.1},
    {"deployment.gpus", "GPU count", Concern::kGpus, false, 0, 0},
    {"preemptions.total", "preemption count", Concern::kCache, false, 2, 0.1, true},
    {"prefix.hit_rate", "hit rate", Concern::kCache, true, 0.01, 0},
    {"ledger.mean.physical_waste_fraction", "waste", Concern::kMemory, false, 0.01, 0},
    {"ledger.peak.allocated_bytes", "peak allocated", Concern::kMemory, false, 0, 0.05},
};

}  // namespace

std::span<const Measure> Measures() { return kMeasures; }

Standings::Standings(const Measure& measure, std::span<const ComparedRun> runs)
    : measure_(&measure), rows_(runs.size()) {
  const auto is_repeated = [](const ComparedRun& row) { return !row.spread.empty(); };
  const bool all_repeated =
      std::ranges::all_of(runs, [&](const auto& row) { return !row.run || is_repeated(row); });
  const auto first_repeated = std::ranges::find_if(runs, is_repeated);
  for (std::size_t i = 0; i < runs.size(); ++i) {
    const ComparedRun& row = runs[i];
    if (!row.run) continue;
    const std::optional<double> exact = NumberAt(*row.run, measure.metric);
    if (!exact) continue;
    Standing& standing = rows_[i] = {
        .exact = *exact, .value = *exact, .block_size = row.run->pool.block_size, .known = true};
    if (measure.metric == "prefix.hit_rate") standing.unseen = row.unseen_hit_rate.value_or(0);
    const auto& spreads = all_repeated ? row.spread : first_repeated->spread;
    if (const std::optional<Spread>& spread = spreads.find(measure.metric)->second) {
      standing.noise = spread->max - spread->min;
      if (all_repeated) standing.value = spread->mean;
    }
  }
}

RowList Standings::Ranked(RowList rows) const {
  std::erase_if(rows, [&](std::size_t row) { return !rows_[row].known; });
  std::ranges::stable_sort(rows, {}, [&](std::size_t row) {
    return measure_->higher_is_better ? -rows_[row].value : rows_[row].value;
  });
  return rows;
}

bool Standings::Beats(std::size_t winner, std::size_t loser) const {
  const Standing& one = rows_[winner];
  const Standing& two = rows_[loser];
  if (!one.known || !two.known) return false;
  const double lead = measure_->higher_is_better ? one.value - two.value : two.value - one.value;
  // Between block sizes, hits that the trace cannot show may close a gap.
  const double unseen =
      one.block_size == two.block_size ? 0 : std::max(0.0, two.unseen - one.unseen);
  const double larger = std::max(one.value, two.value);
  const double noise = std::max({one.noise, two.noise, measure_->is_count ? std::sqrt(larger) : 0});
  return lead - unseen > std::max({measure_->least_gap, measure_->least_share * larger, 2 * noise});
}

double Standings::Lead(std::size_t winner, std::size_t loser) const {
  if (!Beats(winner, loser)) return 0;
  const auto [smaller, larger] = std::minmax(rows_[winner].value, rows_[loser].value);
  return 1 - smaller / larger;
}

std::string Standings::Text(std::size_t row) const {
  return MetricText(measure_->metric, rows_[row].exact);
}

std::vector<Standings> StandingsOf(std::span<const ComparedRun> runs) {
  std::vector<Standings> all;
  for (const Measure& measure : kMeasures) all.emplace_back(measure, runs);
  return all;
}

}  // namespace kvsim::internal
