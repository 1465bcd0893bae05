#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "base/count.h"
#include "base/object_pool.h"
#include "engine/metering/gauges.h"
#include "engine/metering/skipped_steps.h"

namespace kvsim::internal {

// The recent levels of one replica in a fleet, in time order. It starts at rest, with all at 0.
class Track {
 public:
  // It joins `woken` whenever it gains a level while it is at rest.
  Track(int replica, std::vector<Track*>& woken)
      : replica_(replica), entries_{spare_.Get()}, woken_(&woken) {}

  int replica() const { return replica_; }

  void Add(SimTime start, const Gauges& level) { Append(start, level); }
  // Returns its peaks.
  const Gauges& Add(const SkippedSteps& skip);
  // Forgets all that had ended by `time`. Later questions must not be about earlier times.
  void Forget(SimTime time);

  // Puts it at rest if all that is left is one level, and returns whether it did.
  bool TryRest() { return is_resting_ = entries_.size() == 1 && entries_[0]->moved == 0; }
  // The level at which it last rested, until it is told to forget that.
  const Gauges& resting_level() const { return entries_.front()->peak; }

  Gauges At(SimTime time) const;
  // Up to when it stays at the earliest level that it has not forgotten.
  SimTime level_until() const {
    if (entries_[0]->moved != 0) return entries_[0]->start;
    return entries_.size() == 1 ? SimTime(kNever) : entries_[1]->start;
  }
  // What it does in a span of time.
  struct Summary {
    Gauges bound{};      // no level is above it
    GaugeSet moved = 0;  // the gauges that may differ over that time
    GaugeSet loose = 0;  // those that may not reach their bound in it
  };
  Summary Summarize(SimTime from, SimTime until) const;

  // Calls visit(time, difference) for one gauge: first at `from` with its value then, and again for
  // each change before `until`.
  template <typename Visit>
  void ForEachChange(std::size_t gauge, SimTime from, SimTime until, Visit visit) const {
    std::int64_t last = 0;
    const auto reach = [&](SimTime time, std::int64_t value) {
      if (value != last) visit(std::max(time, from), value - last);
      last = value;
    };
    for (const Entry* entry : std::span(entries_).subspan(IndexAt(from))) {
      if (entry->start >= until) return;
      if ((entry->moved >> gauge & 1) == 0) {
        reach(entry->start, entry->peak[gauge]);
        continue;
      }
      const SkippedSteps& skip = entry->skip;
      const SkippedSteps::Course course(skip, gauge);
      const std::size_t last_step = skip.StepAt(until - 1);
      for (std::size_t step = skip.StepAt(from); step <= last_step; ++step)
        reach(skip.StartOf(step), course.At(step));
    }
  }

 private:
  // A skip; or where no gauge has `moved`, the single level `peak`.
  struct Entry {
    SimTime start;
    GaugeSet moved = 0;
    Gauges peak{};
    SkippedSteps skip;
    std::vector<SimTime> ends;
    std::vector<std::int64_t> counts;  // of one term after another
  };

  Entry& Append(SimTime start, const Gauges& peak);
  std::size_t IndexAt(SimTime time) const;

  int replica_;
  ObjectPool<Entry> spare_;
  std::vector<Entry*> entries_;
  std::vector<Track*>* woken_;
  bool is_resting_ = true;
};

}  // namespace kvsim::internal
