#include "engine/cluster/fleet.h"

#include <algorithm>
#include <cstdint>
#include <deque>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "engine/cluster/clients.h"
#include "engine/cluster/duplication.h"
#include "engine/cluster/event_queue.h"
#include "engine/cluster/rank_group.h"
#include "engine/cluster/replica_set.h"
#include "engine/cluster/validate.h"
#include "engine/metering/fleet_meter.h"
#include "engine/transfer/transfer_network.h"
#include "kvsim/replay.h"

namespace kvsim {
namespace internal {
namespace {

// The event loop. Clients send requests through a router to ranks, whose events all run in the
// order of one clock. Where prefill has replicas of its own, those come first and hand each request
// on.
class Fleet final : public RankListener {
 public:
  Fleet(const Trace& trace, const EngineConfig& config, const ReplayOptions& options,
        PackedOutcomes* packed)
      : run_(trace, config, options, packed),
        clients_(trace, config.clients),
        events_(config.all_ranks()) {
    const int ranks = config.all_ranks();
    if (ranks > 1) meter_.emplace(config, options.timeline_peaks ? &run_.timeline : nullptr);
    ranks_.reserve(ranks);
    groups_.reserve(ranks);
    if (config.prefill) {
      network_.emplace(ranks, config.transfer_bytes_per_second,
                       [this](int rank, SimTime time) { Wake(group_of_[rank], time); });
      AddReplicas(*config.prefill, Role::kPrefill);
    }
    AddReplicas(config, config.prefill ? Role::kDecode : Role::kWhole);
  }

  Replay Run() {
    while (true) {
      run_.outcomes.Tidy(sent_ + run_.ended);
      const SimTime handover = handovers_.empty() ? SimTime(kNever) : handovers_.front().time;
      const SimTime arrival = std::min<SimTime>(handover, clients_.next_time());
      if (events_.first().moment < ArrivalMoment(arrival)) {
        RunEvents(events_.first().group, arrival);
      } else if (arrival == kNever) {
        return Finish();
      } else if (arrival == handover) {
        HandOver();
      } else {
        Send(arrival);
      }
    }
  }

  void OnFirstToken(int rank, RequestId id) override { SetOf(rank).OnFirstToken(rank, id); }

  void OnEnd(int rank, RequestId id, SimTime time) override {
    SetOf(rank).OnLeave(rank, id);
    ++run_.ended;
    clients_.OnEnd(id, time);
    EndTurn();
  }

  void OnPrefilled(int rank, RequestId id, SimTime time) override {
    SetOf(rank).OnLeave(rank, id);
    network_->Offer(id, rank);
    handovers_.push_back({id, time});
    EndTurn();
  }

 private:
  // The ranks' logs of levels are merged this often, which bounds their length.
  static constexpr SimTime kMergePeriod = 2 * kSecond;

  struct Handover {
    RequestId id;
    SimTime time;
  };

  void AddReplicas(const EngineConfig& config, Role role) {
    const int first = static_cast<int>(ranks_.size());
    ReplicaSet& set = sets_.emplace_back(config, run_.options, first);
    const int per_group = config.data_parallel.in_lockstep ? config.data_parallel.ranks : 1;
    for (int rank = first; rank < first + config.ranks(); ++rank) {
      ranks_.emplace_back(RankContext{run_, config, set.admission(), *this,
                                      network_ ? &*network_ : nullptr, rank, role},
                          meter_ ? &meter_->track(rank) : nullptr);
    }
    set.Attach(ranks_);
    for (int rank = first; rank < first + config.ranks(); rank += per_group) {
      group_of_.insert(group_of_.end(), per_group, static_cast<int>(groups_.size()));
      groups_.emplace_back(run_, std::span(ranks_).subspan(rank, per_group), set.BalancerOf(rank));
    }
  }

  ReplicaSet& SetOf(int rank) { return sets_.back().Has(rank) ? sets_.back() : sets_.front(); }

  // Runs a group's events for as long as nothing else can come before them.
  void RunEvents(int index, SimTime next_arrival) {
    RankGroup& group = groups_[index];
    turn_end_ = std::min(ArrivalMoment(meter_ ? std::min(next_arrival, next_merge_) : next_arrival),
                         events_.EndOfTurn(index));
    // An arrival is sure to cut a skip short only if it can go nowhere else.
    const SimTime horizon = groups_.size() == 1 ? next_arrival : SimTime(kNever);
    const EventQueue::Event event = {group.RunUntil(turn_end_, horizon), index};
    if (latest_ < event) latest_ = event;
    events_.Set(index, group.next_moment());
    if (meter_ && TimeOf(event.moment) >= next_merge_) MergePeaks(TimeOf(event.moment));
  }
  void EndTurn() { turn_end_ = 0; }

  void MergePeaks(SimTime now) {
    SimTime logged = now;
    for (const RankGroup& group : groups_) logged = std::min(logged, group.unbooked_from());
    meter_->MergeUntil(logged);
    next_merge_ = now + kMergePeriod;
  }

  // Brings a group to where it would be at `now` if it had planned every step.
  void CatchUp(int index, SimTime now) {
    RankGroup& group = groups_[index];
    if (group.unbooked_from() == kNever) return;
    // An arrival can follow from the plan of a later group, at the same time.
    const bool has_had_turn = EventQueue::Event{ArrivalMoment(now), index} < latest_;
    group.CatchUp(has_had_turn ? now + 1 : now);
    if (group.next_moment() < ArrivalMoment(now)) group.RunUntil(/*until=*/0, now);
    events_.Set(index, group.next_moment());
  }

  void Wake(int index, SimTime time) {
    EndTurn();
    groups_[index].Wake(time);
    events_.Set(index, groups_[index].next_moment());
  }

  void Send(SimTime now) {
    const RequestId id = clients_.Send();
    run_.outcomes[id].arrival = now;
    if (++sent_ == std::ssize(run_.trace.requests) && meter_) MeasureDuplication(now);
    Submit(sets_.front(), id, now);
  }

  void HandOver() {
    const auto [id, now] = handovers_.front();
    handovers_.pop_front();
    Outcome& outcome = run_.outcomes[id];
    outcome.prefill_replica = outcome.replica;
    outcome.prefill_preemptions =
        static_cast<std::int16_t>(std::min<std::int32_t>(outcome.preemptions, INT16_MAX));
    if (!Submit(sets_.back(), id, now)) network_->Decline(id, outcome.replica, now);
  }

  // Returns false if the request is turned away.
  bool Submit(ReplicaSet& set, RequestId id, SimTime now) {
    for (int group = 0; set.reads_caches() && group < std::ssize(groups_); ++group) {
      if (groups_[group].has_unbooked_evictions()) CatchUp(group, now);
    }
    const int rank = set.Route(run_.trace, id, now);
    CatchUp(group_of_[rank], now);
    run_.outcomes[id].replica = static_cast<std::int16_t>(rank);
    run_.Pulse();
    if (!ranks_[rank].planner().Submit(id, now)) return false;
    set.OnQueued(rank);
    Wake(group_of_[rank], now);
    return true;
  }

  // Over the replicas that requests come to first.
  void MeasureDuplication(SimTime now) {
    const EngineConfig& side = sets_.front().config();
    std::vector<const Pool*> pools;
    std::vector<const RadixTree*> trees;
    for (int rank = 0; rank < side.ranks(); ++rank) {
      CatchUp(group_of_[rank], now);
      if (const Pool* pool = ranks_[rank].planner().pool()) pools.push_back(pool);
      if (const RadixTree* tree = ranks_[rank].planner().tree()) trees.push_back(tree);
    }
    replay_.duplicated_bytes = trees.empty()
                                   ? DuplicatedBlocks(pools) * side.cache.paging.block_bytes
                                   : DuplicatedBytes(trees, side.sglang.pools, run_.trace,
                                                     run_.config.clients.reuse_outputs);
  }

  Replay Finish() {
    SimTime end;
    for (Rank& rank : ranks_) end = std::max(end, rank.Stop());
    if (meter_) {
      FinishAll(end);
    } else {
      replay_.total = ranks_[0].Finish(end);
    }
    replay_.timeline = run_.timeline.Finish(end);
    replay_.token_gaps = run_.token_gaps.Finish();
    for (const auto& observer : run_.observers) observer->OnFinish(replay_);
    replay_.outcomes = run_.outcomes.Finish();
    return std::move(replay_);
  }

  void FinishAll(SimTime end) {
    std::vector<const Meter*> meters;
    meters.reserve(ranks_.size());
    for (Rank& rank : ranks_) {
      replay_.replicas.push_back(rank.Finish(end));
      meters.push_back(&rank.meter());
    }
    meter_->Finish(end, meters, replay_);
  }

  RunContext run_;
  Clients clients_;
  std::optional<FleetMeter> meter_;  // with more than one rank
  std::optional<TransferNetwork> network_;
  std::deque<ReplicaSet> sets_;
  std::vector<Rank> ranks_;
  std::vector<RankGroup> groups_;
  std::vector<int> group_of_;  // by rank
  EventQueue events_;
  EventQueue::Event latest_ = {.moment = -1};
  Moment turn_end_ = 0;  // of the group that is running
  std::deque<Handover> handovers_;
  SimTime next_merge_;
  std::int64_t sent_ = 0;
  Replay replay_;
};

}  // namespace

Replay ReplayPacked(const Trace& trace, const EngineConfig& config, const ReplayOptions& options,
                    PackedOutcomes& outcomes) {
  Validate(config, trace);
  return Fleet(trace, config, options, &outcomes).Run();
}

}  // namespace internal

Replay ReplayTrace(const Trace& trace, const EngineConfig& config, const ReplayOptions& options) {
  internal::Validate(config, trace);
  return internal::Fleet(trace, config, options, nullptr).Run();
}

}  // namespace kvsim
