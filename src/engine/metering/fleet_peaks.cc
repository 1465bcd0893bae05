#include "engine/metering/fleet_peaks.h"

#include <algorithm>
#include <functional>
#include <queue>
#include <utility>

namespace kvsim {
namespace {

void AddTo(Gauges& sum, const Gauges& term, std::int64_t sign = 1) {
  for (std::size_t i = 0; i < kGauges; ++i) sum[i] += sign * term[i];
}

}  // namespace

void FleetPeaks::Track::Add(Nanos start, const Gauges& level) {
  entries_.push_back({.peak = level, .stretch = {.start = start}});
}

void FleetPeaks::Track::Add(const Stretch& stretch) {
  Gauges peak;
  for (std::size_t i = 0; i < kGauges; ++i) peak[i] = stretch.Peak(i);
  entries_.push_back({peak, stretch, {stretch.beats.begin(), stretch.beats.end()}});
  entries_.back().stretch.beats = entries_.back().beats;
}

Nanos FleetPeaks::Track::next_change() const {
  return entries_.empty() ? kNever : entries_.front().stretch.StartOf(next_beat_);
}

void FleetPeaks::Track::Step() {
  const Entry& entry = entries_.front();
  level_ = entry.beats.empty() ? entry.peak : entry.stretch.At(next_beat_);
  if (++next_beat_ < entry.beats.size()) return;
  entries_.pop_front();
  next_beat_ = 0;
}

void FleetPeaks::Track::SkipTo(Nanos time) {
  while (next_change() < time) {
    const std::vector<Beat>& beats = entries_.front().beats;
    if (!beats.empty()) {
      next_beat_ = std::partition_point(beats.begin(), beats.end() - 1,
                                        [&](Beat beat) { return beat.end < time; }) -
                   beats.begin();
    }
    Step();
  }
}

Gauges FleetPeaks::Track::PeakBefore(Nanos time) const {
  Gauges peak = level_;
  for (const Entry& entry : entries_) {
    if (entry.stretch.start >= time) break;
    RaiseTo(peak, entry.peak);
  }
  return peak;
}

FleetPeaks::FleetPeaks(int replicas, Nanos warmup, Timeline* timeline)
    : tracks_(replicas), warmup_(warmup), timeline_(timeline) {}

bool FleetPeaks::CouldBeatRecord(Nanos time) const {
  if (time <= warmup_) return false;
  Gauges bound{};
  for (const Track& track : tracks_) AddTo(bound, track.PeakBefore(time));
  return !std::equal(bound.begin(), bound.end(), peak_.begin(), std::less_equal());
}

Gauges FleetPeaks::Sum() const {
  Gauges sum{};
  for (const Track& track : tracks_) AddTo(sum, track.level());
  return sum;
}

void FleetPeaks::MergeUntil(Nanos time) {
  if (time <= merged_) return;
  if (timeline_ == nullptr && !CouldBeatRecord(time)) {
    for (Track& track : tracks_) track.SkipTo(time);
    merged_ = time;
    return;
  }
  using Change = std::pair<Nanos, Track*>;
  std::priority_queue<Change, std::vector<Change>, std::greater<>> changes;
  for (Track& track : tracks_) {
    if (track.next_change() < time) changes.emplace(track.next_change(), &track);
  }
  Gauges sum = Sum();
  while (!changes.empty()) {
    const auto [when, track] = changes.top();
    changes.pop();
    if (when > merged_) Observe(when, sum);
    AddTo(sum, track->level(), -1);
    track->Step();
    AddTo(sum, track->level());
    if (track->next_change() < time) changes.emplace(track->next_change(), track);
  }
  Observe(time, sum);
}

void FleetPeaks::Finish(Nanos end) {
  MergeUntil(end);
  for (Track& track : tracks_) track.SkipTo(kNever);
  merged_ = std::max<Nanos>(end - 1, 0);
  Observe(end, Sum());
}

void FleetPeaks::Observe(Nanos until, const Gauges& sum) {
  if (until > warmup_) {
    RaiseTo(peak_, sum);
    if (high_water_.IsBelow(sum[kAllocated])) high_water_.Set(sum, std::max(merged_, warmup_));
  }
  if (timeline_ != nullptr) {
    for (Nanos time = merged_; time < until; time = timeline_->BoundaryAfter(time)) {
      RaiseTo(timeline_->At(time).tally.peak, sum);
    }
  }
  merged_ = until;
}

}  // namespace kvsim
