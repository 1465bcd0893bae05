#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>

#include "engine/core/run_context.h"
#include "engine/metering/meter.h"
#include "engine/planner/planner.h"

namespace kvsim::internal {

// A planner, and the measuring of its steps. Its RankGroup says when each step runs, and gives it
// `group_tokens`: those of all the group's ranks in the step.
class Rank {
 public:
  // The load and the nanoseconds of each step of a skip.
  struct SkipTimes {
    double of_batch;
    Lengths before;
    Lengths per_step;
    Lengths per_draft;
    const std::int64_t* drafts;  // null without speculation

    StepLoad LoadAt(std::size_t step, StepLoad load) const {
      Lengths lengths = before + per_step * static_cast<std::int64_t>(step + 1);
      if (drafts != nullptr) lengths += per_draft * drafts[step];
      load.context = lengths.computed;
      load.cache_bytes = lengths.logical;
      return load;
    }
    double Of(std::size_t step, const StepTime& step_time) const {
      return of_batch + step_time.OfContext(LoadAt(step, {}));
    }
  };

  // `track` is null if it is the run's only rank.
  Rank(const RankContext& context, Track* track);

  Planner& planner() { return *planner_; }
  const Planner& planner() const { return *planner_; }
  const Meter& meter() const { return meter_; }

  const StepPlan& Plan(SimTime start);
  // The nanoseconds that the latest plan takes.
  double TimeStep(const StepTime& step_time, TokenCount group_tokens) {
    load_->peer_tokens = group_tokens - load_->tokens;
    return step_time.OfBatch(*load_) + step_time.OfContext(*load_);
  }
  void MeterStep(SimTime start, SimTime end);
  // It does nothing from `time` until its next step.
  void Rest(SimTime time);

  // --- The stages of a skip, in order

  // Returns about how long the first step takes.
  double TimeBatch(const StepTime& step_time, TokenCount group_tokens);
  SkipTimes skip_times() const {
    const SteadyDecoders& decoders = planner_->decoders();
    const bool has_drafts = decoders.has_drafts() && decoders.count() > 0;
    return {of_batch_, decoders.lengths(), decoders.per_token(), decoders.per_draft(),
            has_drafts ? decoders.outlook().drafts.data() : nullptr};
  }
  void BookSkip(SimTime start, std::span<const SimTime> ends, std::span<const SimTime> settled_at,
                TokenCount group_tokens);

  // --- At the end of the run

  // Until when it has been measured. Throws Error if a request is stuck.
  SimTime Stop();
  // Closes its books at `end`, the latest Stop of all ranks.
  Activity Finish(SimTime end);

 private:
  static StepLoad WithPeers(StepLoad load, TokenCount group_tokens) {
    load.peer_tokens = group_tokens - load.tokens;
    return load;
  }
  void TellLevel(SimTime start) const;
  void ReportSkip(const SkipTimes& times, TokenCount group_tokens);
  void Report(SimTime start, SimTime end, const StepLoad& load, const Gauges& gauges);

  RunContext& run_;
  const int index_;
  std::unique_ptr<Planner> planner_;
  Meter meter_;
  StepLoad* load_ = nullptr;  // of the latest plan
  Gauges level_{};            // of the latest step or rest
  std::int64_t reported_steps_ = 0;

  double of_batch_ = 0;
  SkippedSteps skip_;
};

}  // namespace kvsim::internal
