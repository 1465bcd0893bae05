#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "cache/recycler.h"
#include "engine/metering/gauges.h"

namespace kvsim::internal {

// The recent levels of one replica in a fleet, in time order. The first must begin at time 0.
class Track {
 public:
  void Add(Nanos start, const Gauges& level) { Append(start, level).beats.clear(); }
  // Returns its peaks.
  const Gauges& Add(const Stretch& stretch);
  // Forgets all that had ended by `time`. Later questions must not be about earlier times.
  void Forget(Nanos time);

  Gauges At(Nanos time) const;
  // No level that begins before `time` is above this.
  Gauges BoundBefore(Nanos time) const;

  // Calls visit(time, difference) for one gauge: first at `from` with its value then, and again for
  // each change before `until`.
  template <typename Visit>
  void ForEachChange(std::size_t gauge, Nanos from, Nanos until, Visit visit) const {
    std::int64_t last = 0;
    const auto reach = [&](Nanos time, std::int64_t value) {
      if (value != last) visit(std::max(time, from), value - last);
      last = value;
    };
    for (const Entry* entry : entries_) {
      const Stretch& stretch = entry->stretch;
      if (stretch.start >= until) return;
      if (entry->beats.empty() || stretch.IsFlat(gauge)) {
        reach(stretch.start, entry->peak[gauge]);
        continue;
      }
      for (std::size_t step = stretch.StepAt(from);
           step < stretch.beats.size() && stretch.StartOf(step) < until; ++step) {
        reach(stretch.StartOf(step), stretch.At(step, gauge));
      }
    }
  }

 private:
  // A stretch; or with no beats a single level, which is `peak` from stretch.start on.
  struct Entry {
    Gauges peak{};
    Stretch stretch;
    std::vector<Beat> beats;
  };

  Entry& Append(Nanos start, const Gauges& peak);
  std::size_t IndexAt(Nanos time) const;

  Recycler<Entry> spare_;
  std::vector<Entry*> entries_;
};

}  // namespace kvsim::internal
