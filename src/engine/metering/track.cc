#include "engine/metering/track.h"

#include <utility>

namespace kvsim::internal {

Track::Entry& Track::Append(SimTime start, const Gauges& peak) {
  if (std::exchange(is_resting_, false)) woken_->push_back(this);
  Entry& entry = *entries_.emplace_back(spare_.Get());
  entry.skip.start = start;
  entry.peak = peak;
  return entry;
}

void Track::Add(SimTime start, const Gauges& level) {
  if (copy_ != nullptr) copy_->Add(start, level);
  Append(start, level).skipped_steps.clear();
}

const Gauges& Track::Add(const SkippedSteps& skip) {
  if (copy_ != nullptr) copy_->Add(skip);
  Entry& entry = Append(skip.start, skip.before);
#pragma GCC unroll 16
  for (std::size_t i = 0; i < kGauges; ++i) {
    if (!skip.IsFlat(i)) entry.peak[i] = skip.Peak(i);
  }
  entry.skipped_steps.assign(skip.skipped_steps.begin(), skip.skipped_steps.end());
  entry.skip = skip;
  entry.skip.skipped_steps = entry.skipped_steps;
  return entry.peak;
}

std::size_t Track::IndexAt(SimTime time) const {
  std::size_t index = 0;
  while (index + 1 < entries_.size() && entries_[index + 1]->skip.start <= time) ++index;
  return index;
}

void Track::Forget(SimTime time) {
  const auto current = entries_.begin() + static_cast<std::ptrdiff_t>(IndexAt(time));
  std::for_each(entries_.begin(), current, [&](Entry* entry) { spare_.Put(entry); });
  entries_.erase(entries_.begin(), current);
}

Gauges Track::At(SimTime time) const {
  const Entry& entry = *entries_[IndexAt(time)];
  return entry.skipped_steps.empty() ? entry.peak : entry.skip.At(entry.skip.StepAt(time));
}

Gauges Track::BoundBefore(SimTime time) const {
  Gauges bound = entries_.front()->peak;
  for (std::size_t i = 1; i < entries_.size() && entries_[i]->skip.start < time; ++i) {
    RaiseTo(bound, entries_[i]->peak);
  }
  return bound;
}

}  // namespace kvsim::internal
