#include "engine/metering/fleet_peaks.h"

#include <algorithm>

namespace kvsim::internal {

Gauges FleetPeaks::Span::At(SimTime time) const {
  Gauges sum = resting;
  for (const Track* track : active) AddTo(sum, track->At(time));
  return sum;
}

void FleetPeaks::Span::Include(const Track::Summary& part) {
  AddTo(all.bound, part.bound);
  all.loose |= part.loose | (all.moved & part.moved);
  all.moved |= part.moved;
}

void FleetPeaks::Add(Span& span, SimTime from, SimTime until) {
  const bool counts = from >= warmup_;
  if (counts && !high_water_.is_set) high_water_.Set(span.At(from), from);
  auto& [bound, moved, loose] = span.all;
  Gauges* interval = nullptr;
  if (timeline_ != nullptr && until > timeline_->BoundaryAfter(from)) {
    timeline_->AddPeaks(from, until, bound, side_);
  } else if (timeline_ != nullptr) {
    interval = &timeline_->At(from).TallyOf(side_).peak;
  }
  for (std::size_t gauge = 0; gauge < kGauges; ++gauge) {
    std::int64_t record = counts ? peak_[gauge] : kNever;
    if (interval != nullptr) record = std::min(record, (*interval)[gauge]);
    if (bound[gauge] <= record) continue;
    // Only the high-water mark needs the time.
    const bool needs_time = gauge == kAllocated && counts && bound[gauge] > peak_[gauge];
    const bool must_search = ((needs_time ? moved : loose) >> gauge & 1) != 0;
    const PeakFinder::Peak peak = must_search ? PeakAbove(record, gauge, span, from, until)
                                              : PeakFinder::Peak{bound[gauge], from};
    bound[gauge] = peak.value;
    if (peak.time == kNever) continue;
    if (interval != nullptr) (*interval)[gauge] = std::max((*interval)[gauge], peak.value);
    if (!counts || peak.value <= peak_[gauge]) continue;
    peak_[gauge] = peak.value;
    if (gauge == kAllocated) high_water_.Set(span.At(peak.time), peak.time);
  }
}

PeakFinder::Peak FleetPeaks::PeakAbove(std::int64_t record, std::size_t gauge, const Span& span,
                                       SimTime from, SimTime until) {
  return finder_.Above(record, from, until, [&](SimTime start, SimTime end, const auto& visit) {
    visit(start, span.resting[gauge]);
    for (const Track* track : span.active) track->ForEachChange(gauge, start, end, visit);
  });
}

void FleetPeaks::Finish(SimTime end, const Gauges& left) {
  if (end > warmup_) RaiseTo(peak_, left);
  if (timeline_ != nullptr && end > 0) RaiseTo(timeline_->At(end - 1).TallyOf(side_).peak, left);
}

}  // namespace kvsim::internal
