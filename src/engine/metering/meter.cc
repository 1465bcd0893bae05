#include "engine/metering/meter.h"

#include <algorithm>

namespace kvsim::internal {

Meter::Meter(Timeline& timeline, Nanos warmup, Track* track)
    : timeline_(timeline),
      warmup_(warmup),
      first_counted_(warmup > 0 ? warmup + 1 : 0),
      track_(track) {
  Open();
}

void Meter::Rest(Nanos time, const Gauges& gauges) {
  if (time > measured_) Measure(time - measured_, resting_);
  resting_ = gauges;
  if (track_ != nullptr) track_->Add(measured_, gauges);
}

void Meter::AddStretch(const Stretch& stretch) {
  Nanos by_steps = 0;
  Nanos by_takes = 0;
  Nanos end = stretch.start;
  std::int64_t steps = 0;
  for (const Beat& beat : stretch.beats) {
    by_steps += (beat.end - end) * ++steps;
    by_takes += (beat.end - end) * beat.takes;
    end = beat.end;
  }
  const Nanos duration = end - stretch.start;
  for (std::size_t i = 0; i < kGauges; ++i) {
    open_.area[i] += Tally::Area{stretch.before[i]} * duration +
                     Tally::Area{stretch.per_step[i]} * by_steps +
                     Tally::Area{stretch.per_take[i]} * by_takes;
  }
  RaisePeaks(stretch);
  measured_ = end;

  const Bytes allocated = stretch.At(stretch.beats.size() - 1, kAllocated);  // it never falls
  if (high_water_.IsBelow(allocated) && opened_ >= warmup_) {
    std::size_t step = 0;
    while (stretch.At(step, kAllocated) < allocated) ++step;
    high_water_.Set(stretch.At(step), stretch.StartOf(step));
  }
}

inline void Meter::RaisePeaks(const Stretch& stretch) {
  if (track_ != nullptr) {
    RaiseTo(open_.peak, track_->Add(stretch));
    return;
  }
#pragma GCC unroll 16
  for (std::size_t i = 0; i < kGauges; ++i) {
    if (stretch.Bound(i) > open_.peak[i]) {
      open_.peak[i] = std::max(open_.peak[i], stretch.Peak(i));
    }
  }
}

Nanos Meter::CrossBoundaries(Nanos duration, const Gauges& gauges) {
  while (duration > room()) {
    if (room() > 0) open_.Add(gauges, room());
    duration -= room();
    measured_ = boundary_;
    Close();
    Open();
  }
  return duration;
}

void Meter::Close() {
  Tally& bucket = timeline_.At(opened_).tally;
  // A fleet's peaks are not its replicas' peaks.
  track_ != nullptr ? bucket.AddArea(open_) : bucket.Merge(open_);
  if (opened_ >= warmup_) total_.Merge(open_);
}

void Meter::Open() {
  open_ = {};
  opened_ = measured_;
  boundary_ = timeline_.BoundaryAfter(opened_);
  if (opened_ < warmup_) boundary_ = std::min(boundary_, warmup_);
}

void Meter::Finish(Nanos end) {
  Measure(end - measured_, resting_);
  Close();
}

}  // namespace kvsim::internal
