#include "report/timeline_charts.h"

#include <algorithm>
#include <array>
#include <functional>
#include <optional>
#include <utility>

#include "absl/strings/str_format.h"
#include "base/quantity.h"
#include "report/ledger_rows.h"
#include "report/miss_rows.h"
#include "report/page.h"
#include "study/holders/held_bytes.h"
#include "study/run/slot_pool_summary.h"
#include "study/run/time_text.h"

namespace kvsim::internal {
namespace {

// `field` is a member of Interval, or a function of one.
template <typename Field>
TimeColumn ColumnOf(const RunResult& run, Merge merge, Field field) {
  return {[&timeline = run.replay.timeline, field](std::size_t i) {
            return static_cast<double>(std::invoke(field, timeline[i]));
          },
          merge};
}

// The pools of the whole run, or of one side of a disaggregated one.
struct ChartedPools {
  const Usage& In(const Interval& part) const { return side ? part.sides[*side] : part.usage; }

  const RunResult& run;
  const LedgerSummary& ledger;
  std::optional<std::size_t> side;
};

TimeSeries WithLedgerColumn(const ChartedPools& pools, LedgerColumn column, TimeSeries series) {
  series.overall = pools.ledger.mean[column];
  series.column = ColumnOf(pools.run, Merge::kMean,
                           [=](const Interval& part) { return pools.In(part).mean[column]; });
  return series;
}

TimeSeries WithMeanLevel(const RunResult& run, Level Usage::* level, TimeSeries series) {
  series.overall = (run.replay.total.usage.*level).mean;
  series.column = ColumnOf(run, Merge::kMean,
                           [level](const Interval& part) { return (part.usage.*level).mean; });
  return series;
}

TimeSeries WithPeakLevel(const RunResult& run, Level Usage::* level, TimeSeries series) {
  series.overall = (run.replay.total.usage.*level).peak;
  series.column = ColumnOf(run, Merge::kPeak,
                           [level](const Interval& part) { return (part.usage.*level).peak; });
  return series;
}

bool EverHolds(const ChartedPools& pools, LedgerColumn column) {
  return std::ranges::any_of(pools.run.replay.timeline,
                             [&](const Interval& part) { return pools.In(part).mean[column] > 0; });
}

std::vector<TimeSeries> WasteBands(const ChartedPools& pools) {
  std::vector<TimeSeries> bands;
  for (const auto& [column, name, help, color] : kWasteParts) {
    if (!EverHolds(pools, column)) continue;
    bands.push_back(WithLedgerColumn(pools, column, {Capitalized(name), help, color, "band"}));
  }
  return bands;
}

std::vector<TimeSeries> LedgerSeries(const ChartedPools& pools) {
  const LedgerSummary& ledger = pools.ledger;
  const auto peak = static_cast<double>(ledger.peak[kAllocated]);
  std::vector<TimeSeries> all;
  const auto add = [&](LedgerColumn column, TimeSeries series) {
    all.push_back(WithLedgerColumn(pools, column, std::move(series)));
  };
  if (EverHolds(pools, kShared)) {
    add(kShared, {"Saved by sharing", "takes no memory, so it hangs below zero", "blue", "hatch"});
  }
  add(kPhysicalPayload, {"Payload stored", "keys and values in use, each once", "payload", "band"});
  std::ranges::copy(WasteBands(pools), std::back_inserter(all));
  add(kCached, {"Cached", "idle, kept for prefix hits until needed", "cached", "band"});
  all.back().idle = true;
  if (ledger.usable_bytes) {
    add(kFree, {"Free", "", "free", "band"});
    all.back().idle = true;
  }
  all.push_back({"Peak allocated", "the highest instant of each interval", "faint", "thin", peak,
                 ColumnOf(pools.run, Merge::kPeak,
                          [=](const Interval& part) { return pools.In(part).peak[kAllocated]; })});
  add(kLogical, {"Logical payload", "what requests need, as if none shared", "blue", "line"});
  add(kAllocated, {"Allocated", "held by requests: payload stored plus waste", "ink", "line"});
  if (ledger.usable_bytes) {
    all.push_back({"Capacity", "", "faint", "dashed", static_cast<double>(*ledger.usable_bytes)});
    all.back().idle = true;
  }
  return all;
}

TimeMark PeakMark(const RunResult& run, const LedgerSummary& ledger) {
  const auto peak = static_cast<double>(ledger.peak[kAllocated]);
  return {ledger.peak_time_ns, peak,
          absl::StrFormat("peak %s at %s", FormatBytes(peak),
                          TimeText(*run.trace, ledger.peak_time_ns))};
}

TimeChart LedgerChart(const ChartedPools& pools) {
  return {.unit = "bytes",
          .height = 400,
          .series = LedgerSeries(pools),
          .marks = {PeakMark(pools.run, pools.ledger)}};
}

// Either side of a disaggregated run can run out while the other has room, which their sum hides.
TimeChart SideChart(const ChartedPools& pools, const char* title, const char* caption) {
  TimeChart chart = LedgerChart(pools);
  chart.title = title;
  chart.caption = caption;
  if (const std::optional<Bytes>& usable = pools.ledger.usable_bytes)
    chart.caption = absl::StrFormat("It has room for %s. %s", FormatBytes(*usable), caption);
  chart.height = 250;
  return chart;
}

bool HasSides(const std::vector<Interval>& timeline) {
  return !timeline.empty() && !timeline.front().sides.empty();
}

TimeChart PromptChart(const RunResult& run, double hit_rate, const Misses<double>& miss_rates) {
  const TimeColumn prompt = ColumnOf(run, Merge::kSum, &Interval::prompt_tokens);
  TimeChart chart = {.title = "Prompt tokens", .unit = "%", .height = 200};
  chart.series = {{"Hit", "found in the cache", "green", "band", 100 * hit_rate,
                   ColumnOf(run, Merge::kSum, &Interval::hit_tokens), prompt}};
  // What could have been a hit stands next to the hits.
  for (std::size_t cause = kMissCauses; cause-- > 0;) {
    const auto tokens = [cause](const Interval& part) { return part.misses[cause]; };
    if (std::ranges::none_of(run.replay.timeline, tokens)) continue;
    const auto& [name, help, color] = kMissParts[cause];
    chart.series.push_back({Capitalized(name), help, color, "band", 100 * miss_rates[cause],
                            ColumnOf(run, Merge::kSum, tokens), prompt});
  }
  return chart;
}

void AddHeldChart(const std::string& title, std::vector<HeldOverTime> groups,
                  std::vector<TimeChart>& charts) {
  if (groups.empty()) return;
  TimeChart& chart = charts.emplace_back(
      TimeChart{.title = title,
                .caption = "A block that requests share counts for each of them.",
                .unit = "bytes",
                .height = 200});
  for (auto& [name, mean, means] : groups) {
    const std::string_view color =
        name == kOtherHolders ? "grey" : SeriesColor(chart.series.size());
    chart.series.push_back(
        {name, "", color, "band", mean, {[values = std::move(means)](std::size_t i) {
           return values[i];
         }}});
  }
}

TimeChart RequestChart(const RunResult& run) {
  return {.title = "Requests",
          .series = {WithPeakLevel(run, &Usage::waiting, {"Peak waiting", "", "red", "thin"}),
                     WithMeanLevel(run, &Usage::waiting, {"Waiting", "", "red", "line"}),
                     WithPeakLevel(run, &Usage::running, {"Peak running", "", "blue", "thin"}),
                     WithMeanLevel(run, &Usage::running, {"Running", "", "blue", "line"})}};
}

TimeChart PreemptionChart(const RunResult& run) {
  return {.title = "Preemptions",
          .overall = "in all",
          .height = 120,
          .series = {{"Preemptions", "memory ran out, so a request lost its blocks", "red", "band",
                      static_cast<double>(run.metrics.preemptions.total),
                      ColumnOf(run, Merge::kSum, &Interval::preemptions)}}};
}

TimeChart OffloadChart(const RunResult& run) {
  return {.title = "CPU offload",
          .unit = "bytes",
          .series = {WithMeanLevel(run, &Usage::host_bytes,
                                   {"Resident", "blocks kept in CPU memory", "cached", "band"})}};
}

// Any one of SGLang's pools can run out while the others have room. Empty unless there are several.
std::vector<TimeSeries> SlotPoolLines(const RunResult& run) {
  constexpr std::array<const char*, 3> kTitles = {"Full attention", "Windows", "States"};
  std::vector<TimeSeries> lines;
  for (std::size_t i = 0; run.metrics.pools && i < kTitles.size(); ++i) {
    const auto pool = run.metrics.pools->find(kSlotPoolNames[i]);
    if (pool == run.metrics.pools->end()) continue;
    const auto slots = static_cast<double>(pool->second.slots.value_or(0));
    if (slots == 0) continue;
    const auto percent = [=](const Usage& usage) { return 100 * usage.pool_slots[i].mean / slots; };
    lines.push_back(
        {kTitles[i], "", SeriesColor(i), "line", percent(run.replay.total.usage),
         ColumnOf(run, Merge::kMean, [=](const Interval& part) { return percent(part.usage); })});
  }
  if (lines.size() < 2) lines.clear();
  return lines;
}

TimeSeries WithObserved(const RunResult& run, const ObservedTrack& track,
                        const ObservedTrack::Side& side, TimeSeries series) {
  // The page turns a ratio into percent by itself.
  const double scale = track.is_share && side.per.empty() ? 100 : 1;
  series.column = {[&, scale](std::size_t i) {
                     const double seconds =
                         static_cast<double>(run.replay.timeline[i].duration) / kSecond;
                     return side.values[i] * (track.is_count ? seconds : scale);
                   },
                   track.is_count ? Merge::kSum : Merge::kMean};
  if (!side.per.empty()) series.per = {[&](std::size_t i) { return side.per[i]; }};
  if (series.overall && track.is_share) *series.overall *= 100;
  return series;
}

TimeChart ObservedChart(const RunResult& run, const ObservedTrack& track,
                        const ObservedMetric& is) {
  TimeChart chart = {.title = "Measured against simulated: " + track.title,
                     .unit = track.is_share ? "%" : "",
                     .overall = "where both are known"};
  if (!track.simulated.values.empty()) {
    chart.series.push_back(WithObserved(run, track, track.simulated,
                                        {"Simulated", "", "payload", "band", is.simulated}));
  }
  chart.series.push_back(
      WithObserved(run, track, track.measured, {"Measured", "", "ink", "line", is.measured}));
  return chart;
}

}  // namespace

std::vector<TimeChart> TimelineCharts(const RunResult& run) {
  const RunSummary& is = run.metrics;
  const ChartedPools whole = {run, is.ledger};
  std::vector<TimeChart> charts = {LedgerChart(whole)};
  if (is.prefill && is.decode && HasSides(run.replay.timeline)) {
    charts.push_back(SideChart({run, is.prefill->ledger, 0}, "The prefill side",
                               "A finished prompt is reserved until it has been pulled."));
    charts.push_back(SideChart({run, is.decode->ledger, 1}, "The decode side",
                               "A prompt is reserved while it is pulled."));
  }
  if (std::vector<TimeSeries> waste = WasteBands(whole); !waste.empty()) {
    charts.push_back({.title = "The waste alone", .unit = "bytes", .series = std::move(waste)});
  }
  if (std::vector<TimeSeries> pools = SlotPoolLines(run); !pools.empty()) {
    charts.push_back({.title = "Usage of each pool", .unit = "%", .series = std::move(pools)});
  }
  if (is.prefix.hit_rate) {
    charts.push_back(
        PromptChart(run, *is.prefix.hit_rate, is.prefix.miss_rates.value_or(Misses<double>())));
  }
  constexpr std::size_t kMostGroupsDrawn = 6;
  AddHeldChart("Held by each tenant", TenantsOverTime(run, kMostGroupsDrawn), charts);
  AddHeldChart("Held by each priority", PrioritiesOverTime(run, kMostGroupsDrawn), charts);
  charts.push_back(RequestChart(run));
  if (is.preemptions.total > 0) charts.push_back(PreemptionChart(run));
  if (is.offload.capacity_bytes > 0) charts.push_back(OffloadChart(run));
  for (const ObservedTrack& track : run.observed) {
    if (is.observed) charts.push_back(ObservedChart(run, track, is.observed->at(track.name)));
  }
  return charts;
}

}  // namespace kvsim::internal
