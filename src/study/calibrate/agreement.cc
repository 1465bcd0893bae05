#include "study/calibrate/agreement.h"

namespace kvsim::internal {

Agreements CompareTimes(std::span<const Measured> measured, const Replay& replay) {
  Agreements metrics;
  auto& [ttft, tpot, e2e] = metrics;
  for (const Measured& real : measured) {
    const Outcome& outcome = replay.outcomes[real.request];
    if (outcome.finish == kNever) continue;
    const auto first_token = static_cast<double>(outcome.first_token - outcome.arrival);
    const auto finish = static_cast<double>(outcome.finish - outcome.arrival);
    if (real.ttft) ttft.Add(*real.ttft, first_token);
    if (real.latency) e2e.Add(*real.latency, finish);
    if (const double gaps = outcome.output_tokens - 1; real.ttft && real.latency && gaps > 0) {
      tpot.Add((*real.latency - *real.ttft) / gaps, (finish - first_token) / gaps);
    }
  }
  return metrics;
}

}  // namespace kvsim::internal
