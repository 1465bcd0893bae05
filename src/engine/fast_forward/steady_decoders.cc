#include "engine/fast_forward/steady_decoders.h"

#include <algorithm>
#include <cassert>
#include <span>

#include "engine/metering/skipped_steps.h"

namespace kvsim::internal {
namespace {

// Beyond any request's length, and safe to compute with.
constexpr TokenCount kFarAhead = 4 * kMaxTokens;

void Draw(SteadyState& state, const SteadyDecoders::Line& line) {
  state.at_zero = line.lengths - line.per_token * line.computed;
  state.per_token = line.per_token;
  state.linear_until = line.until;
}

// How many of the first `rounds` running totals are no more than `most`.
std::size_t RoundsWithin(std::span<const std::int64_t> totals, std::size_t rounds,
                         std::int64_t most) {
  if (rounds == 0 || totals[rounds - 1] <= most) return rounds;
  return std::ranges::upper_bound(totals.first(rounds), most) - totals.begin();
}

}  // namespace

SteadyDecoders::SteadyDecoders(RequestTable& requests, OpenPlans& plans, const Sampler& sampler,
                               OpenRounds open, TokenCount block_size)
    : requests_(requests),
      plans_(plans),
      sampler_(sampler),
      open_(open),
      block_size_(block_size),
      takes_(has_drafts() ? VisitWheel::kRounds : block_size.value()),
      fills_(block_size),
      reaches_(has_drafts() ? VisitWheel::kRounds : 1),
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
                         NextVisit visit, const Counted* counted) {
  assert(IsSteady(request) && !request.steady.active);
  SteadyState& state = request.steady;
  state.planned = planned_;
  state.settled = settled_;
  state.leaves_at = RoundOfLength(request, std::min(length, request.final_length));
  if (counted != nullptr && has_drafts()) {
    state.leaves_at = std::min({state.leaves_at, planned_ + VisitWheel::kRounds - 1,
                                RoundBeyond(request)(std::min(line.until, kFarAhead))});
  }
  if (state.leaves_at <= planned_) return false;

  state.active = true;
  state.is_counted = counted != nullptr;
  state.fills = counted != nullptr && counted->fills;
  if (counted != nullptr && has_drafts()) {
    state.room = counted->room;
    state.reached = RoundUp(counted->computed, block_size_);
  } else if (counted != nullptr) {
    state.place = takes_.PlaceAhead(RoundUp(request.computed, block_size_) - request.computed);
  }
  CountBlocks(request, 1);
  Draw(state, line);
  Tally(request, 1);
  Enter(request, visit, planned_);
  newest_admission_ = std::max(newest_admission_, request.admission);
  has_listed_ = has_listed_ || request.open_steps > 0;
  requests_.RemoveStepped(request);
  requests_.gaps().Join(request.delivered_at);
  if (request.generated() == 0) before_first_token_ = &request;
  return true;
}

void SteadyDecoders::DeliverFirstToken(SimTime now) {
  ActiveRequest& request = *std::exchange(before_first_token_, nullptr);
  requests_.NoteFirstToken(request, now);
  requests_.gaps().Join(request.delivered_at);
}

// Enters the request's coming takes (+1), or takes them out (-1).
void SteadyDecoders::CountBlocks(const ActiveRequest& request, int sign) {
  const SteadyState& state = request.steady;
  if (!state.is_counted) return;
  if (!has_drafts()) {
    takes_.Add(state.place, sign);
    if (!state.fills) return;
    fills_.Add(state.place, sign);
    filling_ += sign;
    return;
  }
  if (state.leaves_at == planned_) return;
  const auto count = [round_beyond = RoundBeyond(request), from = planned_, until = state.leaves_at,
                      block_size = block_size_, sign](RoundCounts& counts, TokenCount tokens) {
    for (std::int64_t round = 0; (round = round_beyond(tokens)) < until; tokens += block_size) {
      if (round >= from) counts.Add(counts.PlaceAhead(round - from), sign);
    }
  };
  count(takes_, state.room);
  count(reaches_, state.reached);
}

bool SteadyDecoders::IsTaking(const ActiveRequest& request) const {
  const SteadyState& state = request.steady;
  if (!state.is_counted) return false;
  if (!has_drafts()) return state.place == takes_.PlaceAhead(0);
  const TokenCount beyond = PlannedThrough(request, planned_) - state.room;
  return beyond > 0 &&
         RoundBeyond(request)(state.room + RoundDown(beyond - 1, block_size_)) == planned_;
}

void SteadyDecoders::EraseEntries() {
  for (std::size_t i = 0; i < plans_.size(); ++i) {
    std::erase_if(plans_[i].entries,
                  [](const StepPlan::Entry& entry) { return entry.request->steady.active; });
  }
}

void SteadyDecoders::Remove(ActiveRequest& request) {
  SteadyState& state = request.steady;
  CountBlocks(request, -1);
  BeginVisit(request);
  Tally(request, -1);
  if (count_ == 0) newest_admission_ = 0;
  if (before_first_token_ == &request) before_first_token_ = nullptr;
  VisitWheel::Leave(request);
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
      plan.entries.emplace_back(&request, sampler_.Decode(verified++, 1));
    }
  }
}

void SteadyDecoders::Advance(Progress& progress, const SteadyState& state) const {
  const std::int64_t verified = SettledVerifications(progress);
  if (const std::int64_t rounds = planned_ - state.planned; rounds > 0)
    progress.Schedule(sampler_.Decode(progress.verifying_steps, rounds));
  if (const std::int64_t rounds = settled_ - state.settled; rounds > 0)
    progress.Settle(sampler_.Decode(verified, rounds));
}

Progress SteadyDecoders::ProgressOf(const ActiveRequest& request) const {
  Progress progress = request;
  Advance(progress, request.steady);
  return progress;
}

ActiveRequest* SteadyDecoders::PopDue() {
  ActiveRequest* request = wheel_.AnyIn(planned_);
  if (request != nullptr) VisitWheel::Leave(*request);
  return request;
}

void SteadyDecoders::BeginVisit(ActiveRequest& request) const {
  Advance(request, request.steady);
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
  const SteadyState& state = request.steady;
  std::int64_t due = std::min(state.leaves_at, planned_ + VisitWheel::kRounds - 1);
  if (const TokenCount room = std::min(visit.room, state.linear_until); room < kFarAhead)
    due = std::min(due, RoundBeyond(request)(room));
  if (visit.settled < kFarAhead)
    due = std::min(due, SettledAt(request, visit.settled + 1) + open_.fewest);
  wheel_.Enter(request, std::max(due, earliest));
}

void SteadyDecoders::RejectDrafts() {
  const Lengths accepted = accepted_.In(settled_);
  requests_.NoteOutput(accepted.computed);
  lengths_ += accepted - per_token_ * sampler_.drafts();
}

void SteadyDecoders::SkipRounds(std::span<const SimTime> settled_at) {
  const std::int64_t settles = std::ssize(settled_at);
  const std::int64_t rounds = settles + 1;
  // The steps that were open before the skip settle first. Its own only get longer.
  const std::size_t uneven = std::min(settled_at.size(), std::max<std::size_t>(open_.most, 1));
  for (const SimTime now : settled_at.first(uneven)) Deliver(now);
  if (settled_at.size() > uneven) requests_.gaps().DeliverRising(settled_at.subspan(uneven - 1));
  if (settles > 0) requests_.NoteOutput(settles * count_);
  if (settles > 0 && has_drafts()) {
    const std::int64_t accepted = outlook_.drafts[settles] - outlook_.drafts[0];
    requests_.NoteOutput(accepted);
    lengths_ += usual_per_token_ * accepted - per_token_ * (settles * sampler_.drafts());
  }
  settled_ += settles;
  lengths_ += per_token_ * (rounds * sampler_.decode_tokens());
  planned_ += rounds;
  is_round_fresh_ = true;
  has_drafts() ? PopCounts(rounds) : takes_.Turn(rounds);
}

std::size_t SteadyDecoders::Forecast(std::size_t rounds, std::int64_t most_takes) {
  rounds = wheel_.QuietRounds(planned_, rounds);
  takes_.Accumulate(rounds, outlook_.takes);
  rounds = RoundsWithin(outlook_.takes, rounds, most_takes);
  if (has_fills()) fills_.Follow(takes_).Accumulate(rounds, outlook_.fills);
  return has_drafts() ? ForecastDrafts(rounds) : rounds;
}

// The first round adds all its drafts. Each later one adds as many as were just accepted.
std::size_t SteadyDecoders::ForecastDrafts(std::size_t rounds) {
  if (unusual_ > 0) return 0;
  reaches_.Accumulate(rounds, outlook_.reaches);
  outlook_.drafts.resize(outlook_.reaches.size());
  accepted_.Accumulate(settled_, rounds, count_ * sampler_.drafts(), outlook_.drafts.data());
  rounds = RoundsWithin(outlook_.drafts, rounds, SkippedSteps::kMostCounted);
  return RoundsWithin(outlook_.reaches, rounds, SkippedSteps::kMostCounted);
}

}  // namespace kvsim::internal
