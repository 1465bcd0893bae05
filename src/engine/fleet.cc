#include <algorithm>
#include <deque>
#include <optional>
#include <utility>
#include <vector>

#include "engine/duplication.h"
#include "engine/metering/fleet_peaks.h"
#include "engine/replica.h"
#include "engine/run_context.h"
#include "engine/validate.h"
#include "kvsim/replay.h"

namespace kvsim {

using namespace internal;

namespace {

// Replicas run ahead of each other by at most this, which bounds the logs that FleetPeaks merges.
constexpr Nanos kLongestLead = 4 * kSecond;

void AddCounts(Activity& total, const Activity& part) {
  total.steps += part.steps;
  total.end = std::max(total.end, part.end);
  total.computed_tokens += part.computed_tokens;
  total.recomputed_tokens += part.recomputed_tokens;
  total.preemptions += part.preemptions;
  if (part.first_preemption &&
      (!total.first_preemption || part.first_preemption->time < total.first_preemption->time)) {
    total.first_preemption = part.first_preemption;
  }
  for (std::size_t i = 0; i < kLedgerColumns; ++i) total.at_end[i] += part.at_end[i];
  total.host.stored_bytes += part.host.stored_bytes;
  total.host.loaded_bytes += part.host.loaded_bytes;
  total.host.evicted_bytes += part.host.evicted_bytes;
  total.host.load_time += part.host.load_time;
  total.host.prefill_time_saved += part.host.prefill_time_saved;
}

// The event loop: clients send requests through a router to replicas that share one clock.
class Fleet final : public FleetView {
 public:
  Fleet(const Trace& trace, const EngineConfig& config, const ReplayOptions& options)
      : run_(trace, config, options) {
    if (config.replicas > 1) {
      peaks_.emplace(config.replicas, config.warmup,
                     options.timeline_peaks ? &run_.timeline : nullptr);
    }
    for (int i = 0; i < config.replicas; ++i)
      replicas_.emplace_back(run_, i, peaks_ ? &peaks_->track(i) : nullptr);
  }

  Replay Run() {
    while (AdvanceToNextArrival()) {
      const Nanos now = run_.clients.next_time();
      while (run_.clients.next_time() == now) Send(now);
    }
    return Finish();
  }

  std::span<const std::int64_t> loads() const override { return run_.loads; }

  Overlap CachedPrefix(int replica, const Path& path, Tokens prompt) override {
    Scheduler& scheduler = replicas_[replica].scheduler();
    scheduler.cache().Lookup(path, prompt, match_);
    const Tokens gpu = match_.tokens();
    HostTier* host = scheduler.host_tier();
    return {.gpu = gpu, .host = host != nullptr ? host->Advertised(path, gpu, prompt) - gpu : 0};
  }

 private:
  // Runs every event before the next arrival. Returns false if there is none.
  bool AdvanceToNextArrival() {
    if (!peaks_) {
      replicas_[0].Advance(kNever);
      return run_.clients.next_time() != kNever;
    }
    while (true) {
      Replica* first = &replicas_[0];
      Moment second = kNever;
      for (auto other = replicas_.begin() + 1; other != replicas_.end(); ++other) {
        second = std::min(second, std::max(other->next_moment(), first->next_moment()));
        if (other->next_moment() < first->next_moment()) first = &*other;
      }
      const Moment arrival = ArrivalMoment(run_.clients.next_time());
      if (first->next_moment() >= arrival) return arrival != kNever;

      const Nanos now = first->next_moment() / 2;
      if (now - merged_ >= kMergePeriod) peaks_->MergeUntil(merged_ = now);
      const Moment horizon = ArrivalMoment(now + kLongestLead);
      if (run_.clients.has_feedback()) {
        // Any end may send a request to any replica, so none may run ahead of another.
        first->Advance(std::min(second, horizon) + 1);
      } else {
        for (Replica& replica : replicas_) replica.Advance(horizon);
      }
    }
  }

  void Send(Nanos now) {
    const RequestId id = run_.clients.Send();
    const Request& request = run_.trace.requests[id];
    int replica = 0;
    if (peaks_) {
      path_.Assign(run_.trace, id, /*reuse_outputs=*/false);
      replica = run_.router->Route({id, now, request.prompt, request.session, path_}, *this);
      if (++sent_ == run_.trace.requests.size()) MeasureDuplication();
    }
    run_.outcomes[id].arrival = now;
    run_.outcomes[id].replica = static_cast<std::int16_t>(replica);
    ++run_.loads[replica];
    replicas_[replica].Submit(id, now);
    run_.Pulse();
  }

  void MeasureDuplication() {
    std::vector<const Pool*> pools;
    pools.reserve(replicas_.size());
    for (Replica& replica : replicas_) pools.push_back(&replica.scheduler().cache().pool());
    replay_.duplicated_bytes = DuplicatedBlocks(pools) * run_.config.cache.paging.block_bytes;
  }

  Replay Finish() {
    Nanos end = 0;
    for (Replica& replica : replicas_) end = std::max(end, replica.Stop());
    if (peaks_) {
      FinishAll(end);
    } else {
      replay_.total = replicas_[0].Finish(end);
    }
    replay_.timeline = run_.timeline.Finish(end);
    replay_.outcomes = std::move(run_.outcomes);
    return std::move(replay_);
  }

  void FinishAll(Nanos end) {
    Tally tally;
    for (Replica& replica : replicas_) {
      replay_.replicas.push_back(replica.Finish(end));
      AddCounts(replay_.total, replay_.replicas.back());
      tally.AddArea(replica.meter().total());
    }
    peaks_->Finish(end);
    tally.peak = peaks_->peak();
    replay_.total.usage = tally.Over(end - run_.config.warmup);
    replay_.total.at_peak = peaks_->high_water().ledger;
    replay_.total.peak_time = peaks_->high_water().time;
  }

  static constexpr Nanos kMergePeriod = kSecond / 2;

  RunContext run_;
  std::optional<FleetPeaks> peaks_;  // with more than one replica
  std::deque<Replica> replicas_;
  Nanos merged_ = 0;
  std::size_t sent_ = 0;
  Path path_;
  PrefixMatch match_;
  Replay replay_;
};

}  // namespace

Replay ReplayTrace(const Trace& trace, const EngineConfig& config, const ReplayOptions& options) {
  Validate(config, trace);
  return Fleet(trace, config, options).Run();
}

}  // namespace kvsim
