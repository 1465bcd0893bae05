#pragma once

#include <cstdint>
#include <vector>

#include "engine/metering/tally.h"
#include "kvsim/replay.h"

namespace kvsim::internal {

// A run cut into equal intervals. Unless their length is given, it doubles whenever there would be
// too many.
class Timeline {
 public:
  struct Bucket {
    Tally tally;
    std::int64_t preemptions = 0;
    Tokens prompt_tokens = 0;
    Tokens hit_tokens = 0;
  };

  Timeline(const ReplayOptions& options, Nanos expected_end);

  // Valid until the next call.
  Bucket& At(Nanos time) {
    if (time >= end_) Reach(time);
    return buckets_[time / interval_];
  }
  // The end of the interval that holds `time`.
  Nanos BoundaryAfter(Nanos time) {
    if (!is_fixed_ && time >= end_) Reach(time);
    return RoundDown(time, interval_) + interval_;
  }

  std::vector<Interval> Finish(Nanos end);

 private:
  void MakeRoom(Nanos time);
  void Reach(Nanos time);
  void Coarsen();

  bool is_fixed_;
  std::int64_t most_buckets_;
  Nanos interval_;
  Nanos end_ = 0;
  std::vector<Bucket> buckets_;
};

}  // namespace kvsim::internal
