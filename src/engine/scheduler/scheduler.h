#pragma once

#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "cache/kv_cache.h"
#include "cache/recycler.h"
#include "engine/metering/gauges.h"
#include "engine/run_context.h"
#include "engine/scheduler/offload.h"
#include "engine/scheduler/sequence.h"
#include "engine/scheduler/sleepers.h"
#include "engine/scheduler/waiting_queue.h"
#include "kvsim/admission.h"
#include "policy/victim/table.h"

namespace kvsim::internal {

// One replica's queues, and the rules by which it plans and settles steps (docs/rules.md). Policies
// plug into it; there is no other scheduler. The caller keeps the clock.
class Scheduler final : public EngineView {
 public:
  Scheduler(RunContext& run, int replica);

  // The most steps that are open at once.
  int depth() const { return depth_; }
  bool has_unfinished() const { return !running_.empty() || waiting() > 0; }
  // Whether the host tier has work that goes on even in plans that hold no tokens.
  bool is_offloading() const { return offload_ && offload_->needs_plans(); }
  HostTier* host_tier() { return offload_ ? &offload_->tier() : nullptr; }
  KvCache& cache() { return cache_; }
  const Sleepers& sleepers() const { return sleepers_; }
  Activity& activity() { return activity_; }

  // Queues an arriving request, or turns it away and returns false.
  bool Submit(RequestId id, Nanos now);
  // Ends the requests whose clients have given up by `now`.
  void Expire(Nanos now, OpenStep* open) {
    if (!deadlines_.empty()) ExpireRequests(now, open);
  }
  // Fills `step`, which will start at `start`. `open` is the step ahead of it, if not yet settled.
  StepLoad Plan(Nanos now, Nanos start, OpenStep& step, OpenStep* open);
  void Settle(OpenStep& step, Nanos now) {
    if (!step.entries.empty()) SettleEntries(step, now);
    if (offload_ && offload_->Settle()) deferral_.holds = false;
  }

  // As of the last plan; or with nothing running.
  void Read(Gauges& gauges) const;

  // How far steps can go on without planning, if every running request is asleep.
  struct Lull {
    std::int64_t steps = 0;
    Nanos until = 0;
    Position takes = 0;
  };
  Lull FindLull();
  // Fills in what each step of a lull changes, and each of the sleepers' counted takes.
  void ReadSlopes(Stretch& stretch) const;
  // Books that many steps of a lull.
  void EndLull(std::int64_t steps, Position takes);

  // When an engine that can do nothing now should look again; kNever if only an arrival can help.
  Nanos NextAlarm() const;
  [[noreturn]] void FailStuck();

  // EngineView
  const EngineConfig& config() const override { return run_.config; }
  Nanos now() const override { return now_; }
  std::int64_t steps() const override { return activity_.steps; }
  std::int64_t decode_steps() const override { return sleepers_.round(); }
  Blocks capacity() const override { return cache_.pool().shape().capacity; }
  Blocks available() const override { return cache_.pool().available(); }
  Blocks BlocksFor(Tokens length) const override;
  std::size_t waiting() const override { return waiting_.size() + loaders_.size(); }
  std::size_t running() const override { return running_.size(); }
  RequestView Running(std::size_t index) const override;
  bool SharePrefix(RequestId a, RequestId b, Tokens length) const override;

 private:
  // The admission policy's promise that asking again would be in vain.
  struct Deferral {
    bool holds = false;
    bool depends_on_hit = false;
    std::int64_t until_step = kNever;
    Nanos until_time = kNever;
    Blocks until_available = kNever;
  };

  // requests.cc: arriving and leaving
  OutputCap CapFor(RequestId id) const;
  Progress NewProgress(RequestId id) const;
  Sequence& SequenceOf(RequestId id);
  RequestView ViewOf(const Progress& progress) const;
  void SettleEntries(OpenStep& step, Nanos now);
  void Deliver(Sequence& sequence, Nanos now);
  void Finish(Sequence& sequence, Nanos now);
  void Dismiss(RequestId id, Status status, Reason reason, Nanos now);
  void Retire(RequestId id, Nanos now);
  void StopRunning(Sequence& sequence);
  void ExpireRequests(Nanos now, OpenStep* open);
  void TellPolicy();

  // plan_running.cc
  void PlanRound();
  void PlanChunks();
  void RouseForRound();
  template <typename Predicate>
  void RouseIf(Predicate is_needed);
  bool PlanSequence(Sequence& sequence);
  Tokens TokensWanted(const Sequence& sequence) const;
  void Preempt(Sequence& victim, const Sequence& needed_by);
  void Wake(Sequence& sequence);
  void Assign(Sequence& sequence, Tokens tokens);

  // commit.cc
  StepLoad Commit(OpenStep& step);
  bool Book(Sequence& sequence, StepLoad& load, OpenStep& step);

  // plan_waiting.cc
  void PlanWaiting();
  bool Decide(WaitingQueue& queue, const Place& place, bool& must_repeat);
  bool IsDeferred() const;
  void Defer(const Verdict& verdict, bool depends_on_hit);
  void ArrangeQueue();
  void Match(Sequence& sequence);
  Verdict Consider(Sequence& sequence, Candidate& candidate);
  void Admit(Sequence& sequence, const Candidate& candidate, Blocks reserve);

  // plan_loads.cc
  bool PlanLoaders(bool& must_repeat);
  void SendLoadersBack();
  Verdict ConsiderLoaded(Sequence& sequence, Candidate& candidate);
  std::optional<Verdict> TryLoad(Sequence& sequence);
  Blocks BlocksOwedToPrefills();
  Tokens Resume(Sequence& sequence, Tokens hit);
  void Unload(Sequence& sequence);
  static bool IsLoader(const Sequence& sequence) {
    return sequence.guest != nullptr && sequence.guest->loaded > 0;
  }

  // chunks.cc
  Tokens FitBudget(Tokens tokens) const;
  Tokens SplitAtStates(const Sequence& sequence, Tokens from, Tokens tokens, Tokens junction) const;

  Tokens Charge(Tokens tokens) const {
    return chunk_unit_ == 1 || is_round_ ? tokens : RoundUp(tokens, chunk_unit_);
  }
  Tokens BudgetLeft() const { return budget_ - (is_round_ ? sleepers_.count() : 0); }
  bool HasRoom() const { return std::ssize(running_) < settings_.max_num_seqs && BudgetLeft() > 0; }

  RunContext& run_;
  const SchedulerConfig& settings_;
  const int replica_;
  const int depth_;
  const HoldingLimits limits_;
  KvCache cache_;
  std::unique_ptr<AdmissionPolicy> admission_;
  const VictimChoice& victim_;
  const bool may_sleep_;
  Tokens chunk_unit_ = 1;   // prefill is budgeted in multiples of this
  Tokens state_block_ = 0;  // the block size of states that are cached, else 0

  Recycler<Sequence> spare_sequences_;
  absl::flat_hash_map<RequestId, Sequence*> sequences_;
  absl::flat_hash_map<RequestId, OutputCap> lowered_caps_;  // by the admission policy
  WaitingQueue waiting_;
  std::vector<Renaming> renamings_;  // since the last pass, if the queue is grouped
  WaitingQueue loaders_;             // they wait too, but hold blocks for a load from the host tier
  std::unique_ptr<Offload> offload_;  // null without one
  // In order of admission. During a plan `awake_` also holds the sleepers that are due a visit.
  std::vector<Sequence*> running_;
  std::vector<Sequence*> awake_;
  Sleepers sleepers_;
  std::deque<RequestId> deadlines_;

  // The plan in progress.
  Nanos now_ = 0;
  Nanos start_ = 0;
  OpenStep* open_ = nullptr;
  Tokens budget_ = 0;
  Tokens share_ = kNever;  // the most tokens for one request
  bool is_round_ = false;  // whether decoders have their turn in it
  bool has_preempted_ = false;

  Lengths lengths_;  // of all running requests
  PrefixMatch match_;
  const Sequence* matched_ = nullptr;
  Deferral deferral_;
  std::int64_t passes_ = 0;
  std::vector<RequestView> finished_;  // not yet told to the policy
  std::vector<RequestView> preempted_;
  std::int64_t fruitless_preemptions_ = 0;
  Activity activity_;
};

}  // namespace kvsim::internal
