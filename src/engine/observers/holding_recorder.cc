#include "engine/observers/holding_recorder.h"

#include <algorithm>
#include <utility>

namespace kvsim::internal {

HoldingRecorder::HoldingRecorder(const EngineConfig& config)
    : untimed_(config.all_ranks()), latest_(config.all_ranks()) {}

void HoldingRecorder::OnBlocks(int rank, RequestId request, ByteCount change) {
  untimed_[rank].push_back({.bytes = change, .request = request});
}

void HoldingRecorder::OnLevel(int rank, SimTime start) {
  std::vector<HoldingChange>& untimed = untimed_[rank];
  if (untimed.empty()) return;
  std::ranges::sort(untimed, {}, &HoldingChange::request);
  HoldingStep& step = latest_[rank];
  if (!std::ranges::equal(untimed, holdings_.ChangesOf(step))) {
    step = {.first = std::ssize(holdings_.changes),
            .count = static_cast<int>(untimed.size()),
            .replica = rank};
    holdings_.changes.insert(holdings_.changes.end(), untimed.begin(), untimed.end());
  }
  step.time = start;
  holdings_.steps.push_back(step);
  untimed.clear();
}

void HoldingRecorder::OnPreempt(int rank, const ActiveRequest& /*victim*/, SimTime start) {
  holdings_.preemptions.push_back({start, rank});
}

void HoldingRecorder::OnFinish(Replay& replay) {
  // A rank plans ahead of its steps, so the starts of different ranks come out of order.
  if (untimed_.size() > 1) {
    std::ranges::stable_sort(holdings_.steps, {}, &HoldingStep::time);
    std::ranges::stable_sort(holdings_.preemptions, {}, &ReplicaMoment::time);
  }
  replay.holdings = std::move(holdings_);
}

}  // namespace kvsim::internal
