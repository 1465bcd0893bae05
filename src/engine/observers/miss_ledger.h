#pragma once

#include <vector>

#include "cache/path.h"
#include "cache/prefix_marks.h"
#include "engine/core/observer.h"
#include "engine/core/outcome_table.h"
#include "kvsim/replay.h"

namespace kvsim::internal {

// Gives each prompt token that a first admission did not hit a cause, in the request's Outcome and
// in the timeline. It knows a cache only by its PrefixHistory, so it holds under every planner.
class MissLedger final : public RequestObserver {
 public:
  MissLedger(const Trace& trace, const EngineConfig& config, OutcomeTable& outcomes)
      : trace_(trace), config_(config), outcomes_(outcomes) {}

  void OnStart(int /*rank*/, const PrefixHistory& history) override { ranks_.push_back({history}); }
  void OnAdmit(const Admission& admission) override;
  void OnFinish(Replay& replay) override;

 private:
  struct RankRecord {
    const PrefixHistory& history;
    PrefixMarks seen;  // what its admitted requests have had
  };

  const Trace& trace_;
  const EngineConfig& config_;
  OutcomeTable& outcomes_;
  std::vector<RankRecord> ranks_;
  PrefixMarks seen_anywhere_;  // only if there are several ranks
  Path path_;
};

}  // namespace kvsim::internal
