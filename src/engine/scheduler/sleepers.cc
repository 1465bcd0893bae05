#include "engine/scheduler/sleepers.h"

#include <algorithm>

namespace kvsim::internal {
namespace {

void LeaveWheel(Sleep& sleep) {
  if (sleep.link == nullptr) return;
  *sleep.link = sleep.next_due;
  if (sleep.next_due != nullptr) sleep.next_due->sleep.link = sleep.link;
  sleep.link = nullptr;
}

}  // namespace

Sleepers::Sleepers(KvCache& cache, const Paging& paging, int depth)
    : cache_(cache),
      paging_(paging),
      lag_(depth - 1),
      counts_takes_(cache.steady_kind() != nullptr &&
                    cache.steady_kind()->block_size <= kLongestPeriod),
      period_(counts_takes_ ? cache.steady_kind()->block_size : 1),
      takes_by_phase_(period_) {
  for (const KindRules& kind : cache.kinds()) drops_ = drops_ || kind.drops();
}

bool Sleepers::TryAdd(Sequence& sequence, Tokens tokens) {
  if (tokens > 1 && lag_ > 0 && drops_) return false;  // its settled tokens are about to jump

  // It wakes for its last token, to name a block that others can hit, and when its payload stops
  // growing as it does now.
  const Tokens computed = sequence.computed;
  Tokens wake_at = sequence.final_length - 2;
  if (cache_.style() != CacheStyle::kRadix)
    wake_at = std::min(wake_at, sequence.holding.next_publish - 1);
  for (const Payload& payload : paging_.payloads) {
    if (payload.retention == Retention::kChunked) {
      wake_at = std::min(wake_at, RoundUp(computed, payload.window));
    } else if (payload.retention == Retention::kSliding && computed < payload.window) {
      wake_at = std::min(wake_at, payload.window);
    }
  }
  if (wake_at <= computed) return false;

  const Bytes logical = paging_.LogicalBytes(computed);
  Sleep& sleep = sequence.sleep;
  sleep = {.asleep = true,
           .counted = counts_takes_ && sequence.holding.reserved == 0,
           .since = round_,
           .until = round_ + wake_at - computed,
           .logical_per_step = paging_.LogicalBytes(computed + 1) - logical};
  if (sleep.counted) {
    sleep.phase = (phase_ + RoundUp(computed, period_) - computed) % period_;
    ++takes_by_phase_[sleep.phase];
  }
  ++count_;
  lengths_.computed += computed;
  lengths_.logical += logical;
  logical_per_step_ += sleep.logical_per_step;
  newest_admission_ = std::max(newest_admission_, sequence.holding.admission);
  Schedule(sequence, round_);
  return true;
}

Progress Sleepers::ProgressOf(const Sequence& sequence) const {
  Progress progress = sequence;
  if (const std::int64_t rounds = round_ - sequence.sleep.since; rounds > 0) {
    progress.computed += rounds;
    progress.known += rounds - lag_;
    progress.in_flight += lag_;
    progress.promised += lag_;
  }
  return progress;
}

Blocks Sleepers::Unclaimed(const Sequence& sequence, Tokens tokens) const {
  if (!sequence.sleep.counted) return 0;
  const Position positions = CeilDiv(tokens, period_) - CeilDiv(sequence.computed, period_);
  return positions * cache_.steady_kind()->groups;
}

bool Sleepers::Wake(Sequence& sequence) {
  Sleep& sleep = sequence.sleep;
  const bool has_slept = round_ > sleep.since;
  static_cast<Progress&>(sequence) = ProgressOf(sequence);
  if (has_slept && cache_.style() != CacheStyle::kRadix)
    cache_.Name(sequence.holding, sequence.settled());
  if (sleep.counted) {
    --takes_by_phase_[sleep.phase];
    cache_.ClaimSteady(sequence.holding, sequence.computed);
  }
  lengths_.computed -= sequence.computed;
  lengths_.logical -= paging_.LogicalBytes(sequence.computed);
  logical_per_step_ -= sleep.logical_per_step;
  if (--count_ == 0) newest_admission_ = 0;
  LeaveWheel(sleep);
  sleep.asleep = sleep.counted = false;
  return has_slept && lag_ > 0;
}

Sequence* Sleepers::PopDue() {
  while (Sequence* sequence = wheel_[round_ % kWheelSize]) {
    LeaveWheel(sequence->sleep);
    if (!sequence->sleep.counted || MustWake(*sequence)) return sequence;
    Schedule(*sequence, round_ + 1);  // it sleeps longer than the wheel takes to turn
  }
  return nullptr;
}

bool Sleepers::Visit(Sequence& sequence) {
  Holding& holding = sequence.holding;
  const Tokens computed = ComputedNow(sequence);
  if (computed - lag_ >= holding.next_drop) {
    cache_.Name(holding, computed - lag_);
    cache_.Drop(holding, computed - lag_);
  }
  if (!cache_.Grow(holding, computed + 1)) return false;
  Schedule(sequence, round_ + 1);
  return true;
}

void Sleepers::Schedule(Sequence& sequence, std::int64_t earliest) {
  Sleep& sleep = sequence.sleep;
  std::int64_t wait = std::min<std::int64_t>(sleep.until - round_, kWheelSize - 1);
  if (!sleep.counted) {
    const Tokens computed = ComputedNow(sequence);
    wait = std::min(
        {wait, sequence.holding.room - computed, sequence.holding.next_drop - (computed - lag_)});
  }
  Sequence*& slot = wheel_[std::max(round_ + wait, earliest) % kWheelSize];
  sleep.next_due = slot;
  if (slot != nullptr) slot->sleep.link = &sleep.next_due;
  sleep.link = &slot;
  slot = &sequence;
}

}  // namespace kvsim::internal
