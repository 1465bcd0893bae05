#include <algorithm>

#include "engine/scheduler/scheduler.h"

namespace kvsim::internal {
namespace {

Reason LengthReason(const SchedulerConfig& settings) {
  return settings.length_limited_by_pool ? Reason::kPool : Reason::kMaxModelLen;
}

// The client's cap, within the length limit.
OutputCap CapOf(const Request& request, const EngineConfig& config) {
  const OutputCap by_length = {config.scheduler.max_model_len - request.prompt,
                               LengthReason(config.scheduler)};
  Tokens asked = request.max_tokens;
  if (asked == 0) {
    asked = config.clients.exact_max_tokens ? request.output
                                            : config.clients.max_tokens.value_or(kNever);
  }
  return asked <= by_length.tokens ? OutputCap{asked, Reason::kMaxTokens} : by_length;
}

bool HasEnded(const Outcome& outcome) {
  return outcome.finish != kNever || outcome.reason != Reason::kNone;
}

}  // namespace

OutputCap Scheduler::CapFor(RequestId id) const {
  if (!lowered_caps_.empty()) {
    if (const auto lowered = lowered_caps_.find(id); lowered != lowered_caps_.end())
      return lowered->second;
  }
  return CapOf(run_.trace.requests[id], run_.config);
}

Progress Scheduler::NewProgress(RequestId id) const {
  const Request& request = run_.trace.requests[id];
  const Tokens cap = CapFor(id).tokens;
  return {.id = id,
          .prompt = request.prompt,
          .max_tokens = cap,
          .final_length = request.prompt + std::min<Tokens>(request.output, cap),
          .known = request.prompt};
}

Sequence& Scheduler::SequenceOf(RequestId id) {
  Sequence*& sequence = sequences_[id];
  if (sequence == nullptr) {
    sequence = spare_sequences_.Get();
    static_cast<Progress&>(*sequence) = NewProgress(id);
    sequence->holding.path.Assign(run_.trace, id, run_.config.clients.reuse_outputs);
  }
  return *sequence;
}

RequestView Scheduler::ViewOf(const Progress& progress) const {
  const Request& request = run_.trace.requests[progress.id];
  const Outcome& outcome = run_.outcomes[progress.id];
  return {
      .id = progress.id,
      .arrival = outcome.arrival,
      .priority = request.priority,
      .prompt = progress.prompt,
      .max_tokens = progress.max_tokens,
      .generated = progress.known - progress.prompt,
      .computed = progress.computed,
      .planned = progress.planned,
      .preemptions = outcome.preemptions,
      .true_output = run_.admission.oracle ? std::optional<Tokens>(request.output) : std::nullopt};
}

bool Scheduler::Submit(RequestId id, Nanos now) {
  now_ = now;
  RequestView view = ViewOf(NewProgress(id));
  OutputCap cap = {view.max_tokens, LengthReason(settings_)};
  if (cap.tokens > 0) cap = admission_->OnArrival(view, *this);
  if (cap.tokens < 1) {
    Dismiss(id, Status::kRejected, cap.reason, now);
    return false;
  }
  if (cap.tokens < view.max_tokens) {
    lowered_caps_[id] = cap;
    view.max_tokens = cap.tokens;
  }
  waiting_.Join(view, QueueEnd::kBack);
  if (run_.config.clients.timeout) deadlines_.push_back(id);
  deferral_.holds = false;
  return true;
}

void Scheduler::SettleEntries(OpenStep& step, Nanos now) {
  now_ = now;
  deferral_.holds = false;
  if (!step.in_order) {
    std::ranges::sort(step.entries, [](const auto& a, const auto& b) {
      return AdmittedBefore(a.sequence, b.sequence);
    });
  }
  for (const OpenStep::Entry& entry : step.entries) {
    Sequence& sequence = *entry.sequence;
    sequence.in_flight -= entry.tokens;
    if (sequence.running) {
      const bool is_radix = cache_.style() == CacheStyle::kRadix;
      cache_.Name(sequence.holding,
                  std::min(sequence.settled(), is_radix ? sequence.prefill_end : kNever));
    }
    if (entry.delivers) Deliver(sequence, now);
  }
  step.entries.clear();
  step.in_order = true;
  TellPolicy();
}

void Scheduler::Deliver(Sequence& sequence, Nanos now) {
  fruitless_preemptions_ = 0;
  if (sequence.known++ == sequence.prompt) {
    run_.outcomes[sequence.id].first_token =
        now + run_.config.step_time.OutsideEngine(sequence.prompt);
    run_.router->OnFirstToken(sequence.id, replica_);
  }
  if (sequence.promised > 0) --sequence.promised;
  if (sequence.known == sequence.final_length) Finish(sequence, now);
}

void Scheduler::Finish(Sequence& sequence, Nanos now) {
  const RequestId id = sequence.id;
  Outcome& outcome = run_.outcomes[id];
  if (sequence.running) {
    cache_.Name(sequence.holding, sequence.computed);
    if (offload_) cache_.Drop(sequence.holding, sequence.settled());
  }
  if (now - outcome.arrival > run_.config.clients.timeout.value_or(kNever)) {
    outcome.status = Status::kTimedOut;
    outcome.reason = Reason::kTimeout;
  } else {
    const bool is_whole = sequence.known - sequence.prompt == run_.trace.requests[id].output;
    outcome.status = is_whole ? Status::kFinished : Status::kTruncated;
    outcome.reason = is_whole ? Reason::kNone : CapFor(id).reason;
    outcome.finish = now + run_.config.step_time.OutsideEngine(sequence.prompt);
  }
  if (!sequence.running) waiting_.Withdraw(id);
  Retire(id, now);
}

void Scheduler::Dismiss(RequestId id, Status status, Reason reason, Nanos now) {
  run_.outcomes[id].status = status;
  run_.outcomes[id].reason = reason == Reason::kNone ? Reason::kPolicy : reason;
  Retire(id, now);
}

void Scheduler::Retire(RequestId id, Nanos now) {
  if (const auto found = sequences_.find(id); found != sequences_.end()) {
    Sequence& sequence = *found->second;
    sequences_.erase(found);
    run_.outcomes[id].output_tokens = static_cast<std::int32_t>(sequence.known - sequence.prompt);
    if (sequence.running) {
      finished_.push_back(ViewOf(sequence));
      StopRunning(sequence);
      std::erase(awake_, &sequence);
    }
    if (IsLoader(sequence)) Unload(sequence);
    if (offload_) offload_->OnEnd(sequence);
    if (matched_ == &sequence) matched_ = nullptr;
    spare_sequences_.Put(&sequence);
  }
  if (!lowered_caps_.empty()) lowered_caps_.erase(id);
  deferral_.holds = false;
  run_.End(id, run_.outcomes[id].finish == kNever ? now : run_.outcomes[id].finish);
}

void Scheduler::StopRunning(Sequence& sequence) {
  running_.erase(std::ranges::lower_bound(running_, &sequence, AdmittedBefore));
  cache_.Retire(sequence.holding, sequence.settled(), sequence.known,
                sequence.known == sequence.final_length);
  cache_.Release(sequence.holding);
  sequence.running = false;
}

void Scheduler::ExpireRequests(Nanos now, OpenStep* open) {
  now_ = now;
  open_ = open;
  for (; !deadlines_.empty(); deadlines_.pop_front()) {
    const RequestId id = deadlines_.front();
    if (HasEnded(run_.outcomes[id])) continue;
    if (run_.outcomes[id].arrival + *run_.config.clients.timeout > now) break;
    Sequence& sequence = SequenceOf(id);
    if (sequence.sleep.asleep) Wake(sequence);
    if (!sequence.running) (IsLoader(sequence) ? loaders_ : waiting_).Withdraw(id);
    if (open != nullptr) {
      std::erase_if(open->entries, [&](const auto& entry) { return entry.sequence == &sequence; });
    }
    Dismiss(id, Status::kTimedOut, Reason::kTimeout, now);
  }
  TellPolicy();
}

// Policies hear of these only at points where every running request is in a consistent state.
void Scheduler::TellPolicy() {
  for (const RequestView& request : preempted_) admission_->OnPreempt(request, *this);
  for (const RequestView& request : finished_) admission_->OnFinish(request, *this);
  preempted_.clear();
  finished_.clear();
}

}  // namespace kvsim::internal
