#include "engine/metering/fleet_peaks.h"

#include <algorithm>

namespace kvsim::internal {
namespace {

void AddTo(Gauges& sum, const Gauges& term) {
  for (std::size_t i = 0; i < kGauges; ++i) sum[i] += term[i];
}

}  // namespace

FleetPeaks::FleetPeaks(int replicas, Nanos warmup, Timeline* timeline)
    : tracks_(replicas), warmup_(warmup), timeline_(timeline) {}

void FleetPeaks::MergeUntil(Nanos time) {
  while (merged_ < time) {
    Nanos until = merged_ < warmup_ ? std::min(time, warmup_) : time;
    if (timeline_ != nullptr) until = std::min(until, timeline_->BoundaryAfter(merged_));
    if (timeline_ != nullptr || merged_ >= warmup_) MergeSpan(until);
    merged_ = until;
    for (Track& track : tracks_) track.Forget(merged_);
  }
}

// REQUIRES: the span lies within one interval, and on one side of the warm-up's end.
void FleetPeaks::MergeSpan(Nanos until) {
  const bool counts = merged_ >= warmup_;
  if (counts && !high_water_.is_set) high_water_.Set(SumAt(merged_), merged_);
  Gauges bound{};
  for (const Track& track : tracks_) AddTo(bound, track.BoundBefore(until));

  Gauges* interval = timeline_ != nullptr ? &timeline_->At(merged_).tally.peak : nullptr;
  for (std::size_t gauge = 0; gauge < kGauges; ++gauge) {
    std::int64_t record = counts ? peak_[gauge] : kNever;
    if (interval != nullptr) record = std::min(record, (*interval)[gauge]);
    const auto peak = bound[gauge] > record ? PeakAbove(record, gauge, until) : std::nullopt;
    if (!peak) continue;
    if (interval != nullptr) (*interval)[gauge] = std::max((*interval)[gauge], peak->value);
    if (!counts || peak->value <= peak_[gauge]) continue;
    peak_[gauge] = peak->value;
    if (gauge == kAllocated) high_water_.Set(SumAt(peak->time), peak->time);
  }
}

std::optional<PeakFinder::Peak> FleetPeaks::PeakAbove(std::int64_t record, std::size_t gauge,
                                                      Nanos until) {
  finder_.Reset(merged_, until);
  std::int64_t at_start = 0;
  for (const Track& track : tracks_) {
    track.ForEachChange(gauge, merged_, until, [&](Nanos time, std::int64_t difference) {
      if (time == merged_) {
        at_start += difference;
      } else {
        finder_.Add(time, difference);
      }
    });
  }
  finder_.Add(merged_, at_start);
  return finder_.Above(record);
}

Gauges FleetPeaks::SumAt(Nanos time) const {
  Gauges sum{};
  for (const Track& track : tracks_) AddTo(sum, track.At(time));
  return sum;
}

// What is left after the last step counts too, as part of the last interval.
void FleetPeaks::Finish(Nanos end) {
  MergeUntil(end);
  if (end == 0) return;
  const Gauges left = SumAt(kNever);
  if (end > warmup_) RaiseTo(peak_, left);
  if (timeline_ != nullptr) RaiseTo(timeline_->At(end - 1).tally.peak, left);
}

}  // namespace kvsim::internal
