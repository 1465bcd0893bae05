#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "cache/path.h"
#include "cache/prefix_history.h"
#include "engine/core/admission_gate.h"
#include "engine/core/request_table.h"
#include "engine/core/run_context.h"
#include "engine/core/sampler.h"
#include "engine/core/step_plan.h"
#include "engine/fast_forward/steady_decoders.h"
#include "engine/metering/gauges.h"
#include "engine/metering/skipped_steps.h"
#include "policy/router/router.h"

namespace kvsim::internal {

class RadixTree;

class Pool;

// The seam for an engine's scheduler: one rank's queues and cache, and the rules by which it fills
// a step. The caller keeps the clock, and repeats: Submit what has arrived; BeginTurn; Plan until
// the open plans are full; Settle the oldest.
//
// This class does what is the same under any rules, and is the view that policies get.
class Planner : public EngineView {
 public:
  virtual ~Planner() = default;

  const OpenPlans& plans() const { return plans_; }
  const SteadyDecoders& decoders() const { return decoders_; }
  Activity& activity() { return activity_; }
  bool has_unfinished() const { return !requests_.running().empty() || waiting() > 0; }

  // Queues an arriving request, or turns it away and returns false.
  bool Submit(RequestId id, SimTime now);
  // Hears of transfers that have ended, and ends the requests whose clients have given up.
  void BeginTurn(SimTime now);
  // Opens a plan for a step that begins at `start`. It may have no work.
  StepPlan& Plan(SimTime start);
  void Settle(SimTime now);
  // Whether it has work that goes on even in plans that hold no tokens.
  virtual bool NeedsEmptyPlans() const { return false; }
  // After a plan with no work: whether another could differ, with no arrival or transfer.
  bool IsBusy() const;

  // As of the latest plan; or with nothing running.
  void Read(Gauges& gauges) const;
  // When a rank that can do nothing now should look again; kNever if only an arrival can help.
  SimTime NextAlarm() const;
  // Throws Error, naming a request that can make no progress.
  [[noreturn]] virtual void FailStuck() = 0;

  // For routers: how much of a prompt it has cached.
  virtual FleetView::Overlap CachedPrefix(const Path& path, TokenCount prompt) = 0;
  // See FleetView::Subscribe.
  virtual bool Subscribe(CacheObserver& /*observer*/) { return false; }
  virtual const PrefixHistory& history() const = 0;
  // Null if its cache has no such pool.
  virtual const Pool* pool() const { return nullptr; }
  virtual const RadixTree* tree() const { return nullptr; }

  // --- Skipping steps in which every running request is steady

  struct SkipLimits {
    std::int64_t steps = 0;
    std::int64_t takes = 0;               // as SteadyDecoders counts them
    std::int64_t takes_of_free = kNever;  // any more change what is cached
  };
  // For how many steps, at most, the next plans would do nothing but decode. Ask in place of Plan.
  std::int64_t FindSkip();
  // Returns how many of the next `steps` of those need no request to be visited.
  std::size_t Forecast(std::size_t steps) {
    if (decoders_.count() == 0) return steps;
    return decoders_.Forecast(steps, std::min(most_takes_, SkippedSteps::kMostCounted));
  }
  // Whether that many of those would change what is cached.
  bool EvictsWithin(std::size_t steps) const {
    return decoders_.count() > 0 && decoders_.outlook().takes[steps - 1] > takes_of_free_;
  }
  // As calls of Plan for the steps of `skip`, with a Settle between each two at each of
  // `settled_at`. Fills in the rest of `skip`. REQUIRES: they are within the latest Forecast.
  void Skip(std::span<const SimTime> settled_at, SkippedSteps& skip);

  // --- EngineView

  const EngineConfig& config() const final { return rank_.config; }
  Nanos now() const final { return now_; }
  std::int64_t steps() const final { return activity_.steps; }
  std::int64_t decode_steps() const final { return decoders_.rounds(); }
  std::size_t running() const final { return requests_.running().size(); }
  RequestView Running(std::size_t index) const final;
  bool SharePrefix(RequestId a, RequestId b, Tokens length) const final;
  Totals totals() const final;
  std::span<const TenantLoad> tenants() const final;
  Nanos StepTimeWith(Tokens prefill) const final;

 protected:
  // `depth` is the most open plans. The rest is for SteadyDecoders.
  Planner(const RankContext& rank, int depth, SteadyDecoders::OpenRounds open_rounds,
          TokenCount counted_block_size);

  // --- The rules

  // Decides on an arriving request, as Submit does. Accept asks the policy, and calls Enqueue.
  virtual bool Receive(RequestId id) { return Accept(id, requests_.CapOf(id)); }
  bool Accept(RequestId id, OutputCap cap);
  virtual void Enqueue(const RequestView& request) = 0;
  // Ends a request, wherever it is, through RequestTable::Dismiss.
  virtual void Abort(RequestId id, Status status, Reason reason) = 0;
  // Fills the plan. If it is a decode round, every steady request is in it.
  virtual void Schedule(StepPlan& plan) = 0;
  // The plan's requests have been advanced, and the ledger is about to be read.
  virtual void UpdateAfterSchedule(const StepPlan& /*plan*/) {}
  // Settles each of the plan's entries through RequestTable::Settle, and ends finished requests.
  virtual void UpdateFromOutput(StepPlan& plan) = 0;

  virtual void PollTransfers() {}
  virtual SimTime NextTransferEnd() const { return kNever; }

  // Every gauge but kRunning. `lengths` sums the running requests'
  // Lines.
  virtual void ReadCache(Lengths lengths, Gauges& gauges) const = 0;
  // `tokens` are those that it has computed or planned, which a steady request does not show.
  virtual BlockCount BlocksOf(const ActiveRequest& request, TokenCount tokens) const = 0;
  // All that a stepped request refers to, once its step has been planned.
  virtual ByteCount BytesOf(const ActiveRequest& request) const {
    return BlocksOf(request, request.computed + request.planned) *
           config().cache.paging.block_bytes;
  }
  virtual BlockCount ParkedBlocks() const { return 0; }
  // Null unless the request has been considered for admission.
  virtual const Path* PathOf(RequestId id) const = 0;

  // A planner opts into fast-forwarding by adding requests to `decoders_` as their steps settle,
  // and into skipping with these. They are called only if all running requests are steady.
  virtual SkipLimits LimitSkip() { return {}; }
  // Sets the skip's slopes, and then takes its blocks. Its rounds have yet to be planned.
  virtual void BookSkip(SkippedSteps& /*skip*/) {}

  const RankContext rank_;
  const Sampler sampler_;
  Activity activity_;
  RequestTable requests_;
  AdmissionGate gate_;
  OpenPlans plans_;
  SteadyDecoders decoders_;

 private:
  Lengths LengthsOf(const ActiveRequest& request) const {
    return {request.computed, rank_.config.cache.paging.LogicalBytes(request.computed)};
  }
  void AbortExpired();
  void Commit(StepPlan& plan);
  void CommitStepped(StepPlan& plan);

  SimTime now_;
  std::int64_t most_takes_ = 0;  // these two are of the latest SkipLimits
  std::int64_t takes_of_free_ = 0;
  // Worked out when a policy asks, and kept while no request or block changes hands.
  mutable std::vector<TenantLoad> tenants_;
  mutable std::int64_t tenants_epoch_ = -1;
  Lengths stepped_lengths_;
  std::int64_t finishing_ = 0;  // running, and done by the time that the latest plan's step begins
};

// The planner that the rank's settings choose.
std::unique_ptr<Planner> MakePlanner(const RankContext& rank);

}  // namespace kvsim::internal
