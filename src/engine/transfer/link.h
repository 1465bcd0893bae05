#pragma once

#include <algorithm>
#include <cmath>
#include <string_view>

#include "base/count.h"
#include "base/fail.h"

namespace kvsim::internal {

// Carries one transfer at a time, in the order asked. Transfers never slow a step.
class Link {
 public:
  // `setting` is the one that gives the bandwidth.
  Link(double bytes_per_second, std::string_view setting)
      : bytes_per_second_(bytes_per_second), setting_(setting) {}

  SimTime free_at() const { return free_at_; }
  void OccupyUntil(SimTime time) { free_at_ = std::max(free_at_, time); }

  // Returns when a transfer that can begin at `ready` ends.
  SimTime Send(ByteCount bytes, SimTime ready) {
    OccupyUntil(ready);
    const double duration = std::ceil(static_cast<double>(bytes) * kSecond / bytes_per_second_);
    if (duration > static_cast<double>(kMaxTime - free_at_)) {
      Fail("the simulated time passed 73 years; raise --%s", setting_);
    }
    return free_at_ += static_cast<Nanos>(duration);
  }

 private:
  double bytes_per_second_;
  std::string_view setting_;
  SimTime free_at_;
};

}  // namespace kvsim::internal
