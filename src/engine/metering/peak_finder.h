#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>
#include <vector>

#include "base/count.h"

namespace kvsim::internal {

// Finds the peak of a sum whose changes come in no order. They are binned by time, and only a bin
// whose rises could reach the peak is sorted.
class PeakFinder {
 public:
  struct Peak {
    std::int64_t value = 0;
    SimTime time = 0;  // when it is first reached
  };

  // The sum is 0 before `from`, and changes come before `until`.
  void Reset(SimTime from, SimTime until);
  void Add(SimTime time, std::int64_t difference) {
    Bin& bin = bins_[(time - from_) >> shift_];
    bin.net += difference;
    bin.rises += std::max<std::int64_t>(difference, 0);
    changes_.push_back({time, difference, bin.latest});
    bin.latest = std::ssize(changes_) - 1;
  }
  // The peak, if it is above `record`. Changes at one time count as one.
  std::optional<Peak> Above(std::int64_t record);

 private:
  struct Change {
    SimTime time;
    std::int64_t difference;
    std::int64_t previous;  // in its bin
  };
  struct Bin {
    std::int64_t net = 0;
    std::int64_t rises = 0;
    std::int64_t latest = -1;
  };

  void Search(const Bin& bin, std::int64_t sum, Peak& best);

  SimTime from_ = 0;
  int shift_ = 0;
  std::array<Bin, 64> bins_;
  std::vector<Change> changes_;
  std::vector<Change> sorted_;
};

}  // namespace kvsim::internal
