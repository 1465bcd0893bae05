#pragma once

#include <vector>

#include "engine/core/observer.h"
#include "kvsim/replay.h"

namespace kvsim::internal {

// Keeps Replay::holdings: each change in what a request holds, and each preemption.
class HoldingRecorder final : public RequestObserver {
 public:
  explicit HoldingRecorder(const EngineConfig& config);

  bool WantsBlocks() const override { return true; }
  void OnBlocks(int rank, RequestId request, ByteCount change) override;
  void OnLevel(int rank, SimTime start) override;
  void OnPreempt(int rank, const ActiveRequest& victim, SimTime start) override;
  void OnFinish(Replay& replay) override;

 private:
  std::vector<std::vector<HoldingChange>> untimed_;  // by rank, until its ledger is next read
  std::vector<HoldingStep> latest_;                  // by rank
  Holdings holdings_;
};

}  // namespace kvsim::internal
