#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "base/count.h"
#include "base/object_pool.h"
#include "engine/metering/gauges.h"

namespace kvsim::internal {

// The recent levels of one replica in a fleet, in time order. It starts at rest, with all at 0.
class Track {
 public:
  // It joins `woken` whenever it gains a level while it is at rest.
  explicit Track(std::vector<Track*>& woken) : entries_{spare_.Get()}, woken_(&woken) {}

  // From now on `other` gets every level too.
  void CopyTo(Track& other) { copy_ = &other; }
  void Add(SimTime start, const Gauges& level);
  // Returns its peaks.
  const Gauges& Add(const SkippedSteps& skip);
  // Forgets all that had ended by `time`. Later questions must not be about earlier times.
  void Forget(SimTime time);

  // Puts it at rest if all that is left is one level, and returns whether it did.
  bool TryRest() {
    return is_resting_ = entries_.size() == 1 && entries_[0]->skipped_steps.empty();
  }
  // The level at which it last rested, until it is told to forget that.
  const Gauges& resting_level() const { return entries_.front()->peak; }

  Gauges At(SimTime time) const;
  bool IsLevelBefore(SimTime time) const {
    return entries_[0]->skipped_steps.empty() &&
           (entries_.size() == 1 || entries_[1]->skip.start >= time);
  }
  // No level that begins before `time` is above this.
  Gauges BoundBefore(SimTime time) const;

  // Calls visit(time, difference) for one gauge: first at `from` with its value then, and again for
  // each change before `until`.
  template <typename Visit>
  void ForEachChange(std::size_t gauge, SimTime from, SimTime until, Visit visit) const {
    std::int64_t last = 0;
    const auto reach = [&](SimTime time, std::int64_t value) {
      if (value != last) visit(std::max(time, from), value - last);
      last = value;
    };
    for (const Entry* entry : entries_) {
      const SkippedSteps& skip = entry->skip;
      if (skip.start >= until) return;
      if (entry->skipped_steps.empty() || skip.IsFlat(gauge)) {
        reach(skip.start, entry->peak[gauge]);
        continue;
      }
      for (std::size_t step = skip.StepAt(from);
           step < skip.skipped_steps.size() && skip.StartOf(step) < until; ++step) {
        reach(skip.StartOf(step), skip.At(step, gauge));
      }
    }
  }

 private:
  // A skip; or with no steps a single level, which is `peak` from skip.start on.
  struct Entry {
    Gauges peak{};
    SkippedSteps skip;
    std::vector<SkippedStep> skipped_steps;
  };

  Entry& Append(SimTime start, const Gauges& peak);
  std::size_t IndexAt(SimTime time) const;

  ObjectPool<Entry> spare_;
  std::vector<Entry*> entries_;
  std::vector<Track*>* woken_;
  Track* copy_ = nullptr;
  bool is_resting_ = true;
};

}  // namespace kvsim::internal
