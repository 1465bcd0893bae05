#include <algorithm>
#include <utility>

#include "base/fail.h"
#include "engine/scheduler/scheduler.h"

namespace kvsim::internal {
namespace {

// A radix tree makes room for this many tokens of each survivor of a preemption.
constexpr Tokens kRoomAfterRetraction = 20;
// Far more than any run needs between two tokens, for each sequence that may run.
constexpr std::int64_t kMostFruitlessPreemptions = 1000;

}  // namespace

// Wakes the sleepers that are needed. `awake_` then holds all who are awake or due a visit.
template <typename Predicate>
void Scheduler::RouseIf(Predicate is_needed) {
  awake_.clear();
  for (Sequence* sequence : running_) {
    if (sequence->sleep.asleep && is_needed(*sequence)) Wake(*sequence);
    if (!sequence->sleep.asleep || sequence->sleep.link == nullptr) awake_.push_back(sequence);
  }
}

// Gives every running request its turn, in order of admission.
void Scheduler::PlanRound() {
  is_round_ = true;
  RouseForRound();
  const bool is_mixed = settings_.batching == Batching::kMixed;
  for (Sequence* sequence : awake_) {
    if (sequence->sleep.asleep) {
      if (sleepers_.Visit(*sequence)) continue;
      Wake(*sequence);
    }
    if (sequence->running && (is_mixed || sequence->decoding()) && !PlanSequence(*sequence)) {
      // It can get no blocks, so the sleepers behind it lose their turn.
      RouseIf([sequence](const Sequence& other) { return AdmittedBefore(sequence, &other); });
      return;
    }
  }
}

// Gives only the requests in mid-prefill their turn.
void Scheduler::PlanChunks() {
  for (Sequence* sequence : awake_) {
    if (sequence->running && !sequence->decoding() && !PlanSequence(*sequence)) return;
  }
}

// Adds to `awake_` the sleepers that this round must deal with one by one, and serves the rest.
void Scheduler::RouseForRound() {
  if (sleepers_.count() == 0) return;
  while (Sequence* sequence = sleepers_.PopDue()) {
    if (sleepers_.MustWake(*sequence)) Wake(*sequence);
    awake_.push_back(sequence);
  }
  if (awake_.size() > 1)
    std::ranges::sort(awake_, [](auto* a, auto* b) { return AdmittedBefore(a, b); });

  // Sleepers are given their budget and their counted blocks first. That is only right if nobody
  // ahead of one of them goes short.
  const Position takes = sleepers_.takes();
  Blocks needed = takes > 0 ? takes * cache_.steady_kind()->groups : 0;
  Tokens left = BudgetLeft();
  for (const Sequence* sequence : awake_) {
    if (sequence->sleep.asleep) {
      if (takes > 0) needed += cache_.steady_kind()->groups;
      continue;
    }
    const Tokens wanted = TokensWanted(*sequence);
    if (wanted > left && sequence->holding.admission < sleepers_.newest_admission()) {
      RouseIf([](const Sequence&) { return true; });
      return;
    }
    const Tokens tokens = std::min(wanted, left);
    left -= tokens;
    if (takes > 0) needed += cache_.Shortfall(sequence->holding, sequence->computed + tokens);
  }
  if (needed > available()) {
    RouseIf([&](const Sequence& sequence) { return sleepers_.IsTaking(sequence); });
  } else if (takes > 0) {
    cache_.TakeSteady(takes);
  }
}

Tokens Scheduler::TokensWanted(const Sequence& sequence) const {
  const bool has_all_promised =
      sequence.promised > 0 && sequence.computed + 2 - sequence.promised >= sequence.final_length;
  if (has_all_promised) return 0;
  return std::min({sequence.known + sequence.promised - sequence.computed, share_,
                   settings_.max_model_len - sequence.computed - 1});
}

// Returns whether those behind it get their turn.
bool Scheduler::PlanSequence(Sequence& sequence) {
  const Tokens tokens =
      SplitAtStates(sequence, sequence.computed, FitBudget(TokensWanted(sequence)),
                    sequence.holding.boundaries[1]);
  if (tokens <= 0) return true;
  cache_.Drop(sequence.holding, sequence.settled());
  while (!cache_.Grow(sequence.holding, sequence.computed + tokens)) {
    Sequence& victim = *running_[victim_.pick(*this)];
    // A load could overwrite blocks that the open step still uses, so those cannot be freed yet.
    if (offload_ && open_ != nullptr && (victim.sleep.asleep || victim.in_flight > 0)) return false;
    Preempt(victim, sequence);
    if (!sequence.running) return true;
  }
  Assign(sequence, tokens);
  return true;
}

void Scheduler::Assign(Sequence& sequence, Tokens tokens) {
  sequence.planned = tokens;
  budget_ -= Charge(tokens);
  if (cache_.style() == CacheStyle::kPlanned) {
    cache_.Name(sequence.holding, std::min(sequence.computed + tokens, sequence.known));
  }
}

void Scheduler::Wake(Sequence& sequence) {
  deferral_.holds = false;
  if (!sleepers_.Wake(sequence)) return;
  open_->in_order = open_->entries.empty();
  open_->entries.push_back({&sequence, 1, true});
}

void Scheduler::Preempt(Sequence& victim, const Sequence& needed_by) {
  if (victim.sleep.asleep) {
    Wake(victim);
    if (is_round_ && AdmittedBefore(&victim, &needed_by)) Assign(victim, 1);  // it has had its turn
  }
  budget_ += Charge(std::exchange(victim.planned, 0));
  StopRunning(victim);
  if (offload_) offload_->OnPreempt(victim);
  if (cache_.style() == CacheStyle::kRadix) {
    Pool& pool = cache_.pool();
    const Blocks wanted =
        CeilDiv(kRoomAfterRetraction * std::ssize(running_), cache_.kinds()[0].block_size);
    const Blocks lacking = std::min(wanted - pool.free(), pool.cached());
    if (lacking > 0) pool.Evict(lacking);
  }
  victim.computed_once = std::max(victim.computed_once, victim.computed);
  victim.computed = victim.promised = 0;
  victim.preempted_at = start_;
  ++run_.outcomes[victim.id].preemptions;
  preempted_.push_back(ViewOf(victim));
  waiting_.Join(preempted_.back(), victim_.rejoins_at_back ? QueueEnd::kBack : QueueEnd::kFront);
  has_preempted_ = true;
  deferral_.holds = false;

  ++run_.timeline.At(start_).preemptions;
  if (activity_.preemptions++ == 0) {
    activity_.first_preemption = {start_, replica_, activity_.steps, victim.id, needed_by.id};
  }
  if (sleepers_.count() > 0) fruitless_preemptions_ = 0;
  if (++fruitless_preemptions_ > kMostFruitlessPreemptions + std::ssize(sequences_)) {
    Fail(
        "request %d can make no progress: it is preempted again and again, and no request gains a "
        "token; enlarge the pool or lower --max-model-len",
        victim.id);
  }
}

}  // namespace kvsim::internal
