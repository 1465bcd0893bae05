// A replay boiled down to a few typical steps, so that other step times can be tried without one.
#pragma once

#include <span>
#include <vector>

#include "kvsim/step_time.h"
#include "kvsim/units.h"

namespace kvsim::internal {

struct TimedStep {
  Nanos start = 0;
  Nanos end = 0;
  StepLoad load;
};

// A span of time that adds `weight` x its length to a metric.
struct WeightedSpan {
  Nanos from = 0;
  Nanos to = 0;
  double weight = 0;
};

// One metric as a weighted sum of steps. In a closed loop the same steps run whatever they cost, so
// the sum follows the metric closely. In an open loop it holds near the replayed step time.
class StepMix {
 public:
  // REQUIRES: `steps` are one replica's, in order.
  StepMix(std::span<const TimedStep> steps, std::span<const WeightedSpan> spans);

  double Under(const StepTime& time) const;

 private:
  struct TypicalStep {
    StepLoad load;
    double weight = 0;
  };

  std::vector<TypicalStep> steps_;
};

}  // namespace kvsim::internal
