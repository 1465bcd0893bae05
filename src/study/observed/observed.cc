#include "study/observed/observed.h"

#include <algorithm>
#include <cmath>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "absl/strings/str_format.h"
#include "base/fail.h"
#include "base/quantity.h"
#include "base/text_file.h"
#include "settings/rows.h"
#include "study/observed/engine_series.h"
#include "study/run/time_text.h"
#include "study/run/timeline_overlap.h"
#include "trace/rows/dates.h"

namespace kvsim::internal {
namespace {

constexpr Bytes kMostObservedBytes = Bytes{256} << 20;

// A value for each interval of the run's timeline; NaN where it is not known.
using PerInterval = std::vector<double>;

double SecondsOf(Nanos time) { return static_cast<double>(time) / kSecond; }

// The sum of the series in each interval, or with `averaged` their mean. Time 0 is at `origin`.
PerInterval Resampled(std::span<const Interval> timeline, Nanos origin,
                      const std::vector<Spans>& series, bool averaged) {
  PerInterval values(timeline.size());
  PerInterval known(timeline.size());
  for (const Spans& spans : series) {
    PerInterval covered(timeline.size());
    for (const Span& span : spans) {
      ForEachOverlap(timeline, span.from - origin, span.to - origin,
                     [&](std::size_t i, double share) {
                       values[i] += span.value * share;
                       covered[i] += share;
                     });
    }
    for (std::size_t i = 0; i < known.size(); ++i) {
      known[i] = averaged ? known[i] + covered[i] : std::max(known[i], covered[i]);
    }
  }
  for (std::size_t i = 0; i < known.size(); ++i) {
    values[i] = known[i] > 0 ? values[i] / known[i] : NAN;
  }
  return values;
}

// Each request's output is taken to flow evenly from its first step to its last token.
PerInterval OutputTokenRates(const Replay& replay) {
  PerInterval rates(replay.timeline.size());
  for (const Outcome& outcome : replay.outcomes) {
    if (outcome.finish == kNever) continue;
    const Nanos from = std::min(outcome.first_scheduled, outcome.finish - 1);
    const double rate = outcome.output_tokens / SecondsOf(outcome.finish - from);
    ForEachOverlap(replay.timeline, from, outcome.finish,
                   [&](std::size_t i, double share) { rates[i] += rate * share; });
  }
  return rates;
}

// The run's own value of a signal. Empty if it has none.
PerInterval Simulated(const RunResult& run, Signal signal) {
  const std::optional<Bytes> usable = run.metrics.ledger.usable_bytes;
  if (signal == Signal::kOutputTokens) return OutputTokenRates(run.replay);
  if (signal == Signal::kUsage && !usable) return {};
  if (signal == Signal::kHitTokens && !run.metrics.prefix.hit_rate) return {};
  PerInterval values;
  for (const Interval& part : run.replay.timeline) {
    const auto rate = [&](std::int64_t count) {
      return static_cast<double>(count) / SecondsOf(part.duration);
    };
    switch (signal) {
      case Signal::kUsage:
        values.push_back(part.usage.mean[kAllocated] / static_cast<double>(usable.value_or(1)));
        break;
      case Signal::kRunning:
        values.push_back(part.usage.running.mean);
        break;
      case Signal::kWaiting:
        values.push_back(part.usage.waiting.mean);
        break;
      case Signal::kPreemptions:
        values.push_back(rate(part.preemptions));
        break;
      case Signal::kHitTokens:
        values.push_back(rate(part.hit_tokens));
        break;
      default:
        values.push_back(rate(part.prompt_tokens));
    }
  }
  return values;
}

// The figure of the intervals after the warm-up in which `measured` is known.
std::optional<double> Overall(const RunResult& run, const ObservedTrack& track,
                              const ObservedTrack::Side& side) {
  if (side.values.empty()) return std::nullopt;
  double area = 0;
  double weight = 0;
  for (std::size_t i = 0; i < side.values.size(); ++i) {
    const Interval& part = run.replay.timeline[i];
    const double per = side.per.empty() ? 1 : side.per[i];
    if (part.start < run.config.warmup || std::isnan(track.measured.values[i] + per)) continue;
    area += side.values[i] * SecondsOf(part.duration);
    weight += per * SecondsOf(part.duration);
  }
  if (weight == 0) return std::nullopt;
  return track.is_count ? area : area / weight;
}

std::vector<ObservedTrack> TracksOf(const RunResult& run, const EngineSeries& series,
                                    Nanos origin) {
  const auto measured = [&](Signal signal) {
    return Resampled(run.replay.timeline, origin, series[signal],
                     signal == Signal::kUsage || signal == Signal::kHitRate);
  };
  std::vector<ObservedTrack> tracks;
  const auto add = [&](const char* name, const char* title, Signal signal) {
    if (series[signal].empty()) return;
    tracks.push_back({.name = name,
                      .title = title,
                      .is_share = signal == Signal::kUsage,
                      .is_count = signal == Signal::kPreemptions,
                      .measured = {measured(signal)},
                      .simulated = {Simulated(run, signal)}});
  };
  add("kv_cache_usage", "KV cache usage", Signal::kUsage);
  add("running", "running requests", Signal::kRunning);
  add("waiting", "waiting requests", Signal::kWaiting);
  add("preemptions", "preemptions", Signal::kPreemptions);

  ObservedTrack hits = {
      .name = "prefix_hit_rate",
      .title = "prefix hit rate",
      .is_share = true,
      .simulated = {Simulated(run, Signal::kHitTokens), Simulated(run, Signal::kPromptTokens)}};
  const Signal asked =
      series[Signal::kQueriedTokens].empty() ? Signal::kPromptTokens : Signal::kQueriedTokens;
  if (!series[Signal::kHitTokens].empty() && !series[asked].empty()) {
    hits.measured = {measured(Signal::kHitTokens), measured(asked)};
  } else if (!series[Signal::kHitRate].empty()) {
    hits.measured = {measured(Signal::kHitRate)};
  }
  if (!hits.measured.values.empty()) tracks.push_back(std::move(hits));

  add("prompt_tokens_per_s", "prompt tokens/s", Signal::kPromptTokens);
  add("output_tokens_per_s", "output tokens/s", Signal::kOutputTokens);
  return tracks;
}

// From the first sample to the last, and when the engines last were idle before their first work.
struct Coverage {
  Nanos first = kNever;
  Nanos last = 0;
  Nanos first_work = kNever;
};

Coverage CoverageOf(const EngineSeries& series) {
  Coverage coverage;
  for (const std::vector<Spans>& all : series.signals) {
    for (const Spans& spans : all) {
      coverage.first = std::min(coverage.first, spans.front().from);
      coverage.last = std::max(coverage.last, spans.back().to);
      const auto busy = std::ranges::find_if(spans, [](Span span) { return span.value > 0; });
      if (busy != spans.end()) coverage.first_work = std::min(coverage.first_work, busy->from);
    }
  }
  return coverage;
}

// The date in the file of the trace's first arrival.
Nanos OriginOf(RunResult& run, const Coverage& coverage) {
  const TraceLog& log = run.trace->log;
  if (const std::optional<std::string> text = run.metrics.settings.Find(kSetting.observed_start)) {
    if (const std::optional<Nanos> delay = ParseDuration(*text); delay && *delay <= kMaxTime) {
      return coverage.first + *delay;
    }
    if (const std::optional<Nanos> date = DateParser().ParseInZone(*text, log.utc_offset))
      return *date;
    Fail(
        "--observed-start must be a date and time, or a time after the first sample such as 90s; "
        "got \"%s\"",
        *text);
  }
  if (log.date) return *log.date;
  const Nanos origin = coverage.first_work == kNever ? coverage.first : coverage.first_work;
  run.metrics.assumptions.push_back(absl::StrFormat(
      "the trace has no dates, so it starts where the observed engines start to work, at %s; "
      "--observed-start moves that",
      DateText(origin, log.utc_offset)));
  return origin;
}

void RemarkOnSeries(RunResult& run, const EngineSeries& series) {
  if (!series.left_out.empty()) {
    run.metrics.assumptions.push_back(
        absl::StrFormat("--observed has %s that kvsim does not compare, such as %s",
                        FormatCount(std::ssize(series.left_out), "metric"), series.left_out[0]));
  }
  const std::size_t engines = series[Signal::kRunning].size();
  const std::size_t simulated = std::max<std::size_t>(run.replay.replicas.size(), 1);
  if (engines > 1 && engines != simulated) {
    run.metrics.warnings.push_back(absl::StrFormat(
        "--observed adds up %d engines, and the run has %d; see --replicas", engines, simulated));
  }
}

}  // namespace

void CompareWithObserved(RunResult& run) {
  const std::string file = run.metrics.settings.Get(kSetting.observed);
  const Nanos zone = run.trace->log.utc_offset;
  const EngineSeries series =
      RecogniseSeries(file, ReadSeries(file, ReadTextFile(file, kMostObservedBytes), zone));
  const Coverage coverage = CoverageOf(series);
  const Nanos origin = OriginOf(run, coverage);
  if (coverage.last <= origin + run.config.warmup ||
      coverage.first >= origin + run.replay.total.end) {
    Fail("%s covers %s to %s, and the run %s to %s; export that time, or give --observed-start",
         file, DateText(coverage.first, zone), DateText(coverage.last, zone),
         DateText(origin + run.config.warmup, zone), DateText(origin + run.replay.total.end, zone));
  }
  run.observed = TracksOf(run, series, origin);
  auto& figures = run.metrics.observed.emplace();
  for (const ObservedTrack& track : run.observed) {
    ObservedMetric& is = figures[track.name];
    is.measured = Overall(run, track, track.measured);
    is.simulated = Overall(run, track, track.simulated);
    if (!is.measured || !is.simulated) continue;
    if (*is.measured > 0) is.error = *is.simulated / *is.measured - 1;
    if (*is.simulated == *is.measured) is.error = 0;
  }
  RemarkOnSeries(run, series);
}

}  // namespace kvsim::internal
