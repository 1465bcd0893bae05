#include "engine/metering/track.h"

#include <utility>

namespace kvsim::internal {

Track::Entry& Track::Append(SimTime start, const Gauges& peak) {
  if (std::exchange(is_resting_, false)) woken_->push_back(this);
  Entry& entry = *entries_.emplace_back(spare_.Get());
  entry.start = start;
  entry.moved = 0;
  entry.peak = peak;
  return entry;
}

const Gauges& Track::Add(const SkippedSteps& skip) {
  Entry& entry = Append(skip.start, skip.last);
  skip.RaiseToPeaks(entry.peak);
  entry.moved = skip.Moved();
  entry.skip.Assign(skip, entry.ends, entry.counts);
  return entry.peak;
}

std::size_t Track::IndexAt(SimTime time) const {
  std::size_t index = 0;
  while (index + 1 < entries_.size() && entries_[index + 1]->start <= time) ++index;
  return index;
}

void Track::Forget(SimTime time) {
  const auto current = entries_.begin() + static_cast<std::ptrdiff_t>(IndexAt(time));
  std::for_each(entries_.begin(), current, [&](Entry* entry) { spare_.Put(entry); });
  entries_.erase(entries_.begin(), current);
}

Gauges Track::At(SimTime time) const {
  const Entry& entry = *entries_[IndexAt(time)];
  return entry.moved == 0 ? entry.peak : entry.skip.At(entry.skip.StepAt(time));
}

Track::Summary Track::Summarize(SimTime from, SimTime until) const {
  const std::size_t first = IndexAt(from);
  Summary summary = {entries_[first]->peak, entries_[first]->moved};
  if (entries_[first]->start < from) summary.loose = summary.moved;
  std::size_t last = first;
  for (std::size_t i = first + 1; i < entries_.size() && entries_[i]->start < until; last = i++) {
    const Entry& entry = *entries_[i];
    if (i + 1 < entries_.size() && entries_[i + 1]->start == entry.start) continue;
    ForEachGauge(
        [&](std::size_t g) { summary.bound[g] = std::max(summary.bound[g], entry.peak[g]); });
    summary.moved = ~GaugeSet{0};
  }
  const Entry& latest = *entries_[last];
  if (latest.moved != 0 && latest.skip.ends.back() > until) summary.loose |= latest.moved;
  return summary;
}

}  // namespace kvsim::internal
