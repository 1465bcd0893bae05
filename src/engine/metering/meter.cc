#include "engine/metering/meter.h"

#include <algorithm>
#include <utility>

namespace kvsim::internal {

Meter::Meter(Timeline& timeline, SimTime warmup, Track* track, FleetSide side)
    : timeline_(timeline),
      warmup_(warmup),
      first_counted_(warmup > 0 ? warmup + 1 : SimTime()),
      track_(track),
      side_(timeline.has_sides() ? side : std::nullopt),
      is_disaggregated_(side.has_value()) {
  Open();
}

void Meter::Rest(SimTime time, const Gauges& gauges, bool is_bounded) {
  if (time > measured_) RestUntil(time);
  resting_ = gauges;
  if (track_ != nullptr) track_->Add(measured_, gauges);
  holding_.reset();
  if (!is_disaggregated_ || gauges[kAllocated] == 0) return;
  std::fill_n(resting_.begin(), kLedgerColumns, 0);
  resting_[kCached] = gauges[kCached];
  resting_[kFree] = is_bounded ? gauges[kFree] + gauges[kAllocated] : 0;
  AddTo(holding_.emplace(gauges), resting_, -1);
}

void Meter::AddHolding(SimTime until) {
  if (!holding_ || until <= measured_) return;
  held_at_rest_.AddArea(*holding_, std::max(until, warmup_) - std::max(measured_, warmup_));
  if (!side_) return;
  const SimTime boundary = std::min(until, timeline_.BoundaryAfter(measured_));
  timeline_.At(measured_).TallyOf(side_).AddArea(*holding_, boundary - measured_);
  if (boundary < until) timeline_.AddLevel(boundary, until, *holding_, side_);
}

void Meter::AddSkipped(const SkippedSteps& skip) {
  if (track_ != nullptr && skip.Moved() == 0) {
    AddStep(skip.start, skip.ends.back() - skip.start, skip.last);
    return;
  }
  open_.AddButEarlierPeaks(skip);
  if (track_ != nullptr) {
    RaiseTo(open_.peak, track_->Add(skip));
  } else {
    skip.RaiseToPeaks(open_.peak);
  }
  measured_ = skip.ends.back();

  const ByteCount allocated = skip.last[kAllocated];  // it never falls
  if (high_water_.IsBelow(allocated) && opened_ >= warmup_) {
    const SkippedSteps::Course course(skip, kAllocated);
    std::size_t step = 0;
    while (course.At(step) < allocated) ++step;
    high_water_.Set(skip.At(step), skip.StartOf(step));
  }
}

SimTime Meter::CrossBoundaries(SimTime duration, const Gauges& gauges) {
  while (duration > room()) {
    if (room() > 0) open_.Add(gauges, room());
    duration -= room();
    measured_ = boundary_;
    Close();
    if (track_ != nullptr) duration -= SkipIntervals(duration, gauges);
    Open();
  }
  return duration;
}

// Measures the whole intervals in `duration` at once, so that an idle replica of a large fleet does
// not visit each. Returns their length.
SimTime Meter::SkipIntervals(SimTime duration, const Gauges& gauges) {
  SimTime end = timeline_.BoundaryBefore(measured_ + duration - 1);
  if (measured_ < warmup_) end = std::min(end, warmup_);
  if (end <= measured_) return 0;
  timeline_.AddLevel(measured_, end, gauges);
  if (side_) timeline_.AddLevel(measured_, end, gauges, side_);
  if (measured_ >= warmup_) total_.Add(gauges, end - measured_);
  return end - std::exchange(measured_, end);
}

void Meter::Close() {
  Tally& bucket = timeline_.At(opened_).tally;
  // A fleet's peaks are not its replicas' peaks.
  track_ != nullptr || !timeline_.has_peaks() ? bucket.AddArea(open_) : bucket.Merge(open_);
  if (side_) timeline_.At(opened_).TallyOf(side_).AddArea(open_);
  if (opened_ >= warmup_) total_.Merge(open_);
}

void Meter::Open() {
  open_ = {.peak = timeline_.has_peaks() || opened_ < warmup_ ? Gauges{} : total_.peak};
  opened_ = measured_;
  boundary_ = timeline_.BoundaryAfter(opened_);
  if (opened_ < warmup_) boundary_ = std::min(boundary_, warmup_);
}

void Meter::Finish(SimTime end) {
  RestUntil(end);
  Close();
}

}  // namespace kvsim::internal
