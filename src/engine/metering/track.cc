#include "engine/metering/track.h"

namespace kvsim::internal {

Track::Entry& Track::Append(Nanos start, const Gauges& peak) {
  Entry& entry = *entries_.emplace_back(spare_.Get());
  entry.stretch.start = start;
  entry.peak = peak;
  return entry;
}

const Gauges& Track::Add(const Stretch& stretch) {
  Entry& entry = Append(stretch.start, stretch.before);
#pragma GCC unroll 16
  for (std::size_t i = 0; i < kGauges; ++i) {
    if (!stretch.IsFlat(i)) entry.peak[i] = stretch.Peak(i);
  }
  entry.beats.assign(stretch.beats.begin(), stretch.beats.end());
  entry.stretch = stretch;
  entry.stretch.beats = entry.beats;
  return entry.peak;
}

std::size_t Track::IndexAt(Nanos time) const {
  std::size_t index = 0;
  while (index + 1 < entries_.size() && entries_[index + 1]->stretch.start <= time) ++index;
  return index;
}

void Track::Forget(Nanos time) {
  const auto current = entries_.begin() + static_cast<std::ptrdiff_t>(IndexAt(time));
  std::for_each(entries_.begin(), current, [&](Entry* entry) { spare_.Put(entry); });
  entries_.erase(entries_.begin(), current);
}

Gauges Track::At(Nanos time) const {
  const Entry& entry = *entries_[IndexAt(time)];
  return entry.beats.empty() ? entry.peak : entry.stretch.At(entry.stretch.StepAt(time));
}

Gauges Track::BoundBefore(Nanos time) const {
  Gauges bound = entries_.front()->peak;
  for (std::size_t i = 1; i < entries_.size() && entries_[i]->stretch.start < time; ++i) {
    RaiseTo(bound, entries_[i]->peak);
  }
  return bound;
}

}  // namespace kvsim::internal
