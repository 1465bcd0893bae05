#include "engine/metering/fleet_peaks.h"

#include <algorithm>

namespace kvsim::internal {

FleetPeaks::FleetPeaks(int replicas, SimTime warmup, Timeline* timeline, FleetSide side)
    : warmup_(warmup), timeline_(timeline), side_(side) {
  for (int i = 0; i < replicas; ++i) tracks_.emplace_back(woken_);
}

void FleetPeaks::MergeUntil(SimTime time) {
  for (const Track* track : woken_) AddTo(resting_, track->resting_level(), -1);
  active_.insert(active_.end(), woken_.begin(), woken_.end());
  woken_.clear();
  while (merged_ < time) {
    SimTime until = merged_ < warmup_ ? std::min(time, warmup_) : time;
    if (timeline_ != nullptr) until = std::min(until, timeline_->BoundaryAfter(merged_));
    if (timeline_ != nullptr || merged_ >= warmup_) MergeSpan(until);
    merged_ = until;
    std::erase_if(active_, [&](Track* track) {
      track->Forget(merged_);
      if (!track->TryRest()) return false;
      AddTo(resting_, track->resting_level());
      return true;
    });
  }
}

// REQUIRES: the span lies within one interval, and on one side of the warm-up's end.
void FleetPeaks::MergeSpan(SimTime until) {
  const bool counts = merged_ >= warmup_;
  if (counts && !high_water_.is_set) high_water_.Set(SumAt(merged_), merged_);
  Gauges bound = resting_;
  bool is_level = true;
  for (const Track* track : active_) {
    AddTo(bound, track->BoundBefore(until));
    is_level = is_level && track->IsLevelBefore(until);
  }

  Gauges* interval = timeline_ != nullptr ? &timeline_->At(merged_).TallyOf(side_).peak : nullptr;
  for (std::size_t gauge = 0; gauge < kGauges; ++gauge) {
    std::int64_t record = counts ? peak_[gauge] : kNever;
    if (interval != nullptr) record = std::min(record, (*interval)[gauge]);
    if (bound[gauge] <= record) continue;
    const auto peak =
        is_level ? PeakFinder::Peak{bound[gauge], merged_} : PeakAbove(record, gauge, until);
    if (!peak) continue;
    if (interval != nullptr) (*interval)[gauge] = std::max((*interval)[gauge], peak->value);
    if (!counts || peak->value <= peak_[gauge]) continue;
    peak_[gauge] = peak->value;
    if (gauge == kAllocated) high_water_.Set(SumAt(peak->time), peak->time);
  }
}

std::optional<PeakFinder::Peak> FleetPeaks::PeakAbove(std::int64_t record, std::size_t gauge,
                                                      SimTime until) {
  finder_.Reset(merged_, until);
  std::int64_t at_start = resting_[gauge];
  for (const Track* track : active_) {
    track->ForEachChange(gauge, merged_, until, [&](SimTime time, std::int64_t difference) {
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

Gauges FleetPeaks::SumAt(SimTime time) const {
  Gauges sum = resting_;
  for (const Track* track : active_) AddTo(sum, track->At(time));
  return sum;
}

// What is left after the last step counts too, as part of the last interval.
void FleetPeaks::Finish(SimTime end) {
  MergeUntil(end);
  if (end == 0) return;
  const Gauges left = SumAt(kNever);
  if (end > warmup_) RaiseTo(peak_, left);
  if (timeline_ != nullptr) RaiseTo(timeline_->At(end - 1).TallyOf(side_).peak, left);
}

}  // namespace kvsim::internal
