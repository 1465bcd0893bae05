#include "engine/fast_forward/steady_decoders.h"

#include <algorithm>
#include <cassert>

namespace kvsim::internal {
namespace {

// Beyond any request's length, and safe to compute with.
constexpr TokenCount kFarAhead = 4 * kMaxTokens;

void LeaveWheel(SteadyState& state) {
  if (state.link == nullptr) return;
  *state.link = state.next_due;
  if (state.next_due != nullptr) state.next_due->steady.link = state.link;
  state.link = nullptr;
}

void Draw(SteadyState& state, const SteadyDecoders::Line& line) {
  state.at_zero = line.lengths - line.per_token * line.computed;
  state.per_token = line.per_token;
  state.linear_until = line.until;
}

}  // namespace

SteadyDecoders::SteadyDecoders(RequestTable& requests, OpenPlans& plans, const Sampler& sampler,
                               OpenRounds open, TokenCount block_size)
    : requests_(requests),
      plans_(plans),
      sampler_(sampler),
      open_(open),
      takes_by_phase_(block_size),
      accepted_(sampler) {}

SteadyDecoders::Line SteadyDecoders::LineOf(const Paging& paging, TokenCount computed) {
  const Bytes logical = paging.LogicalBytes(computed);
  Line line = {.computed = computed,
               .lengths = {computed, logical},
               .per_token = {1, paging.LogicalBytes(computed + 1) - logical}};
  for (const Payload& payload : paging.payloads) {
    if (payload.retention == Retention::kChunked) {
      line.until = std::min<TokenCount>(line.until, RoundUp(computed, payload.window));
    } else if (payload.retention == Retention::kSliding && computed < payload.window) {
      line.until = std::min<TokenCount>(line.until, payload.window);
    }
  }
  return line;
}

bool SteadyDecoders::Add(ActiveRequest& request, TokenCount length, const Line& line,
                         NextVisit visit, bool counted) {
  assert(IsSteady(request) && !request.steady.active);
  const std::int64_t leaves_at = RoundOfLength(request, std::min(length, request.final_length));
  if (leaves_at <= planned_) return false;

  SteadyState& state = request.steady;
  state = {.active = true, .planned = planned_, .settled = settled_, .leaves_at = leaves_at};
  if (counted) {
    const std::int64_t period = std::ssize(takes_by_phase_);
    state.phase = (phase_ + RoundUp(request.computed, period) - request.computed) % period;
    ++takes_by_phase_[state.phase];
  }
  Draw(state, line);
  Tally(request, 1);
  Enter(request, visit, planned_);
  newest_admission_ = std::max(newest_admission_, request.admission);
  has_listed_ = has_listed_ || request.open_steps > 0;
  requests_.RemoveStepped(request);
  requests_.gaps().Join(request.delivered_at);
  return true;
}

void SteadyDecoders::DropEntries() {
  if (!std::exchange(has_listed_, false)) return;
  for (std::size_t i = 0; i < plans_.size(); ++i) {
    std::erase_if(plans_[i].entries,
                  [](const StepPlan::Entry& entry) { return entry.request->steady.active; });
  }
}

void SteadyDecoders::Remove(ActiveRequest& request) {
  SteadyState& state = request.steady;
  BeginVisit(request);
  Tally(request, -1);
  if (count_ == 0) newest_admission_ = 0;
  if (state.phase >= 0) --takes_by_phase_[state.phase];
  LeaveWheel(state);
  state.active = false;
  requests_.AddStepped(request);
  requests_.gaps().Leave(request.delivered_at);
  requests_.NextEpoch();

  std::int64_t verified = SettledVerifications(request);
  for (std::size_t i = 0; i < plans_.size(); ++i) {
    StepPlan& plan = plans_[i];
    if (plan.is_uncommitted_round()) {
      plan.budget += sampler_.decode_tokens();
    } else if (plan.is_decode_round) {
      plan.in_admission_order = plan.entries.empty();
      plan.entries.push_back({&request, sampler_.Decode(verified++, 1)});
    }
  }
}

Progress SteadyDecoders::ProgressOf(const ActiveRequest& request) const {
  Progress progress = request;
  const std::int64_t verified = SettledVerifications(request);
  if (const std::int64_t rounds = planned_ - request.steady.planned; rounds > 0)
    progress.Schedule(sampler_.Decode(request.verifying_steps, rounds));
  if (const std::int64_t rounds = settled_ - request.steady.settled; rounds > 0)
    progress.Settle(sampler_.Decode(verified, rounds));
  return progress;
}

ActiveRequest* SteadyDecoders::PopDue() {
  ActiveRequest* request = wheel_[planned_ % kWheelSize];
  if (request != nullptr) LeaveWheel(request->steady);
  return request;
}

void SteadyDecoders::BeginVisit(ActiveRequest& request) const {
  static_cast<Progress&>(request) = ProgressOf(request);
  request.steady.planned = planned_;
  request.steady.settled = settled_;
}

void SteadyDecoders::Redraw(ActiveRequest& request, const Line& line) {
  Tally(request, -1);
  Draw(request.steady, line);
  Tally(request, 1);
}

// Adds a request that is up to date to the sums, or takes it out.
void SteadyDecoders::Tally(const ActiveRequest& request, int sign) {
  const SteadyState& state = request.steady;
  if (count_ == 0) usual_per_token_ = state.per_token;
  count_ += sign;
  lengths_ += (state.at_zero + state.per_token * request.computed) * sign;
  per_token_ += state.per_token * sign;
  if (sampler_.drafts() == 0) return;
  accepted_.Add(SettledVerifications(request), settled_, state.per_token * sign);
  if (state.per_token != usual_per_token_) unusual_ += sign;
}

void SteadyDecoders::Enter(ActiveRequest& request, NextVisit visit, std::int64_t earliest) {
  SteadyState& state = request.steady;
  // Once a round is planned, computed = num_tokens - 1 + the tokens of every open round.
  const TokenCount room = std::min({visit.room, state.linear_until, kFarAhead});
  const TokenCount outgrown_at = room + 2 - (open_.most + 1) * sampler_.decode_tokens();
  const std::int64_t due =
      std::min({state.leaves_at, planned_ + static_cast<std::int64_t>(kWheelSize) - 1,
                SettledAt(request, outgrown_at) + open_.most,
                SettledAt(request, std::min(visit.settled, kFarAhead) + 1) + open_.fewest});

  ActiveRequest*& slot = wheel_[std::max(due, earliest) % kWheelSize];
  state.next_due = slot;
  if (slot != nullptr) slot->steady.link = &state.next_due;
  state.link = &slot;
  slot = &request;
}

void SteadyDecoders::RejectDrafts() {
  const Lengths accepted = accepted_.InRound(settled_);
  requests_.NoteOutput(accepted.computed);
  lengths_ += accepted - per_token_ * sampler_.drafts();
}

void SteadyDecoders::SkipRounds(std::int64_t rounds) {
  if (rounds > 1) requests_.NoteOutput((rounds - 1) * count_);
  for (const std::int64_t last = settled_ + rounds - 1; sampler_.drafts() > 0 && settled_ < last;
       ++settled_) {
    RejectDrafts();
  }
  if (sampler_.drafts() == 0) settled_ += rounds - 1;
  lengths_ += per_token_ * (rounds * sampler_.decode_tokens());
  planned_ += rounds;
  is_round_fresh_ = true;
  phase_ = (phase_ + rounds) % std::ssize(takes_by_phase_);
}

std::size_t SteadyDecoders::Forecast(std::span<SkippedStep> skipped_steps,
                                     std::int64_t most) const {
  const auto fill = [&](auto takes_in) -> std::size_t {
    std::int64_t takes = 0;
    for (std::size_t i = 0; i < skipped_steps.size(); ++i) {
      takes += takes_in(static_cast<std::int64_t>(i));
      if (takes > most || wheel_[(planned_ + i) % kWheelSize] != nullptr) return i;
      skipped_steps[i].takes = takes;
    }
    return skipped_steps.size();
  };
  if (sampler_.drafts() == 0) {
    return fill([&, phase = phase_](std::int64_t /*round*/) mutable {
      if (phase == std::ssize(takes_by_phase_)) phase = 0;
      return takes_by_phase_[phase++];
    });
  }
  // The first round adds all its drafts. Each later one adds as many as were just accepted.
  return unusual_ > 0 ? 0 : fill([&](std::int64_t round) -> std::int64_t {
    return round == 0 ? count_ * sampler_.drafts()
                      : accepted_.InRound(settled_ + round - 1).computed.value();
  });
}

}  // namespace kvsim::internal
