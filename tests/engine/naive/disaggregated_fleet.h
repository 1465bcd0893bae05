// Prefill and decode engines on one clock, each side behind a round-robin router.
#pragma once

#include <algorithm>
#include <cstdint>
#include <deque>
#include <vector>

#include "engine/naive/sides.h"

namespace kvsim::internal::naive {

class DisaggregatedFleet {
 public:
  // Runs the whole trace. REQUIRES: both pools are bounded, and have the same length limit.
  DisaggregatedFleet(const Trace& trace, const EngineConfig& config)
      : trace_(trace),
        prompts_(PromptsOf(trace, config)),
        prompt_text_(prompts_, /*reuse_outputs=*/false),
        text_(trace, config.clients.reuse_outputs),
        prefill_jobs_(trace.requests.size()),
        decode_jobs_(trace.requests.size()) {
    for (int i = 0; i < config.prefill->replicas; ++i)
      engines_.push_back(&prefill_.emplace_back(*config.prefill, prompt_text_, 0, i));
    for (int i = config.prefill->replicas; i < config.all_ranks(); ++i)
      engines_.push_back(&decode_.emplace_back(config, text_, 0, i));

    for (const RequestId id : text_.order()) {
      RunUntil({trace.requests[id].arrival, Instant::kArrives});
      Send(id);
    }
    RunUntil({kNever, Instant::kSettles});
    if (!std::ranges::all_of(engines_, &LinkedEngine::is_done)) throw Stuck();
  }

  // Those that prefill come first.
  const std::vector<LinkedEngine*>& engines() const { return engines_; }
  const std::deque<DecodeEngine>& decode_engines() const { return decode_; }

  // A request starts on the prefill side, and only the decode side's tokens reach its client.
  Outcome OutcomeOf(RequestId id) const {
    const Outcome& first = prefill_jobs_[id].outcome;
    if (first.status != Status::kFinished) {
      Outcome outcome = first;
      outcome.first_token = kNever;
      outcome.output_tokens = 0;
      return outcome;
    }
    Outcome outcome = decode_jobs_[id].outcome;
    outcome.first_scheduled = first.first_scheduled;
    outcome.hit_tokens = first.hit_tokens;
    outcome.host_hit_tokens = first.host_hit_tokens;
    outcome.stalled += first.stalled;
    outcome.preemptions += first.preemptions;
    return outcome;
  }

 private:
  // The requests as the prefill side gets them. One that is too long stays so.
  static Trace PromptsOf(Trace trace, const EngineConfig& config) {
    for (Request& request : trace.requests) {
      if (request.prompt < config.scheduler.max_model_len)
        request.prompt = static_cast<std::int32_t>(HandedOver(config, request.prompt));
      request.output = request.max_tokens = 1;
    }
    return trace;
  }

  void RunUntil(Instant until) {
    while (true) {
      LinkedEngine* next = std::ranges::min(engines_, {}, &LinkedEngine::next_turn);
      const Instant turn = next->next_turn();
      if (!prefilled_.empty() &&
          Instant{prefilled_.front()->outcome.finish, Instant::kArrives} < turn) {
        HandOver(*prefilled_.front());
        prefilled_.pop_front();
        continue;
      }
      if (until < turn) return;
      next->TakeTurn();
      for (PrefillEngine& engine : prefill_) {
        for (Job* job : engine.TakeFinished()) prefilled_.push_back(job);
      }
    }
  }

  void Send(RequestId id) {
    const std::int64_t replica = sent_ % std::ssize(prefill_);
    Job& job = Begin(prefill_jobs_[id], id, prompts_, sent_++, replica);
    prefill_[replica].Receive(job, job.outcome.arrival);
  }

  void HandOver(Job& held) {
    const std::int64_t replica = handed_over_ % std::ssize(decode_);
    Job& job = Begin(decode_jobs_[held.id], held.id, trace_, handed_over_++,
                     std::ssize(prefill_) + replica);
    decode_[replica].Offer(prefill_[held.outcome.replica], held);
    decode_[replica].Receive(job, held.outcome.finish);
  }

  static Job& Begin(Job& job, RequestId id, const Trace& trace, std::int64_t turn,
                    std::int64_t replica) {
    job.id = id;
    job.row = trace.requests[id];
    job.turn = turn;
    job.outcome.arrival = job.row.arrival;
    job.outcome.replica = static_cast<std::int16_t>(replica);
    return job;
  }

  const Trace& trace_;
  Trace prompts_;
  Text prompt_text_;
  Text text_;
  std::vector<Job> prefill_jobs_;
  std::vector<Job> decode_jobs_;
  std::deque<PrefillEngine> prefill_;
  std::deque<DecodeEngine> decode_;
  std::vector<LinkedEngine*> engines_;
  std::deque<Job*> prefilled_;  // and not yet handed over
  std::int64_t sent_ = 0;
  std::int64_t handed_over_ = 0;
};

}  // namespace kvsim::internal::naive
