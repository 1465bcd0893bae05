#include "engine/cluster/rank_group.h"

#include <algorithm>
#include <cassert>

#include "base/fail.h"

namespace kvsim::internal {
namespace {

// A policy may put off an idle engine this many times in a row.
constexpr std::int64_t kMostBarrenAlarms = 100'000;

constexpr std::size_t kMostForgotten = 256;

constexpr Moment SettleMoment(SimTime time) { return 2 * time; }
constexpr Moment PlanMoment(SimTime time) { return ArrivalMoment(time); }

// NOLINTNEXTLINE(bugprone-incorrect-roundings): it is never negative, and llround is a call.
SimTime ToNanos(double duration) { return static_cast<Nanos>(duration + 0.5); }

SimTime Bounded(double duration) { return ToNanos(std::min(duration, double{kMaxTime})); }

}  // namespace

RankGroup::RankGroup(RunContext& run, std::span<Rank> ranks, RankBalancer* balancer)
    : run_(run),
      balancer_(balancer),
      ranks_(ranks),
      plans_(ranks[0].planner().plans()),
      step_time_(ranks[0].planner().config().step_time),
      depth_(plans_.depth()),
      ends_(kMostForgotten + depth_ + 1) {}

Moment RankGroup::RunUntil(const Moment& until, SimTime horizon) {
  return ranks_.size() == 1 ? Run(ranks_.first<1>(), until, horizon) : Run(ranks_, until, horizon);
}

Moment RankGroup::Run(auto ranks, const Moment& until, SimTime horizon) {
  Moment latest = 0;
  do {
    if (skipped_ > 0) BookSkip(ranks, skipped_);
    latest = std::max(latest, next_moment_);
    now_ = TimeOf(next_moment_);
    if (next_moment_ == SettleMoment(now_)) {
      Settle(ranks);
      if (next_moment_ >= until) break;
      latest = std::max(latest, next_moment_);
    }
    TakeTurn(ranks, horizon);
    run_.Pulse();
  } while (next_moment_ < until);
  return latest;
}

void RankGroup::Wake(SimTime time) {
  if (is_idle_) next_moment_ = std::min(next_moment_, PlanMoment(std::max(now_, time)));
}

void RankGroup::Settle(auto ranks) {
  for (Rank& rank : ranks) rank.planner().Settle(now_);
  if (balancer_ != nullptr) balancer_->OnSettled(ranks, now_);
  ForgetEnds(1);
  next_moment_ = PlanMoment(now_);
}

void RankGroup::TakeTurn(auto ranks, SimTime horizon) {
  is_idle_ = false;
  bool plans = false;
  for (Rank& rank : ranks) {
    Planner& planner = rank.planner();
    planner.BeginTurn(now_);
    plans = plans || planner.has_unfinished() || planner.NeedsEmptyPlans();
  }
  if (balancer_ != nullptr) balancer_->OnTurn(ranks, now_);
  if (plans && FindSkip(ranks, horizon)) return;
  if (plans ? !PlanStep(ranks) : open_plans() == 0) {
    GoIdle();
  } else if (!plans || open_plans() == depth_) {
    AwaitOldest();
  }
}

void RankGroup::ForgetEnds(std::size_t count) {
  forgotten_ += count;
  if (forgotten_ <= kMostForgotten) return;
  std::copy_n(ends(), depth_, ends_.begin());
  forgotten_ = 0;
}

void RankGroup::AwaitOldest() { next_moment_ = SettleMoment(std::max(now_, ends()[0])); }

// Returns false if planning again would change nothing, until something reaches a rank.
bool RankGroup::PlanStep(auto ranks) {
  const SimTime start = std::max(now_, busy_until_);
  TokenCount tokens;
  SimTime earliest_end;
  for (Rank& rank : ranks) {
    const StepPlan& plan = rank.Plan(start);
    tokens += plan.load.tokens;
    earliest_end = std::max(earliest_end, plan.earliest_end);
  }
  SimTime& end = ends()[open_plans() - 1];
  if (tokens == 0) {
    end = now_;
    return std::ranges::any_of(ranks, [](const Rank& rank) { return rank.planner().IsBusy(); });
  }

  double duration = 0;
  for (Rank& rank : ranks) duration = std::max(duration, rank.TimeStep(step_time_, tokens));
  if (duration > static_cast<double>(kMaxTime - start)) {
    Fail("the simulated time passed 73 years; check --step-time and the trace's time unit");
  }
  end = busy_until_ = std::max(start + ToNanos(duration), earliest_end);
  for (Rank& rank : ranks) rank.MeterStep(start, end);
  barren_alarms_ = 0;
  return true;
}

void RankGroup::GoIdle() {
  while (open_plans() > 0) Settle(ranks_);
  is_idle_ = true;
  SimTime alarm = kNever;
  for (Rank& rank : ranks_) {
    rank.Rest(now_);
    const SimTime own = rank.planner().NextAlarm();
    if (own == kNever) continue;
    if (own > now_) alarm = std::min(alarm, own);
    if (rank.planner().has_unfinished() && ++barren_alarms_ > kMostBarrenAlarms + run_.ended)
      rank.planner().FailStuck();
  }
  next_moment_ = alarm <= kMaxTime ? PlanMoment(alarm) : kNever;
}

// In place of planning: finds the steps from now on in which nothing happens but steady decoding.
bool RankGroup::FindSkip(auto ranks, SimTime horizon) {
  std::int64_t most_steps = SkippedSteps::kMostSteps;
  SimTime until = std::min<SimTime>(horizon, kMaxTime);
  SimTime last_end = std::min<SimTime>(busy_until_ + SkippedSteps::kLongest, kMaxTime);
  TokenCount tokens;
  for (Rank& rank : ranks) {
    most_steps = std::min(most_steps, rank.planner().FindSkip());
    if (most_steps <= 0) return false;
    until = std::min(until, rank.planner().NextAlarm());
    last_end = std::min(last_end, busy_until_ + rank.meter().room());
    tokens += rank.planner().decoders().tokens();
  }
  if (tokens == 0 || until <= now_) return false;

  // Steps seldom get shorter, so the first tells how many are worth looking at.
  double shortest = 0;
  for (Rank& rank : ranks) shortest = std::max(shortest, rank.TimeBatch(step_time_, tokens));
  if (shortest < 1) return false;
  const auto span = static_cast<double>(std::min(until, last_end) - now_);
  auto steps = static_cast<std::size_t>(std::min<double>(span / shortest + 1, most_steps));
  for (Rank& rank : ranks) steps = rank.planner().Forecast(steps);

  if (const std::size_t room = kMostForgotten + depth_ + steps + kStepsInStride;
      ends_.size() < room)
    ends_.resize(room);
  const bool are_even = step_time_.per_context_token == 0 && step_time_.per_cache_byte == 0;
  skipped_ = are_even ? TimeEvenSkip(steps, Bounded(shortest), last_end)
                      : TimeSkip(ranks, steps, last_end);
  // Step i is planned when step i - depth_ ends, which is at ends()[i - 1].
  while (skipped_ > 1 && ends()[skipped_ - 2] >= until) --skipped_;
  if (skipped_ == 0) return false;
  next_moment_ = SettleMoment(ends()[skipped_ - 1]);
  return true;
}

// These two fill in when each step ends, and return how many end before `last_end`.
std::size_t RankGroup::TimeSkip(auto ranks, std::size_t steps, SimTime last_end) {
  SimTime* const own = ends() + depth_ - 1;
  const Rank::SkipTimes first = ranks[0].skip_times();
  double of_idle = 0;  // a rank with no request takes as long in every step
  busy_peers_.clear();
  for (const Rank& peer : ranks.subspan(1)) {
    if (peer.planner().decoders().count() > 0) {
      busy_peers_.push_back(peer.skip_times());
    } else {
      of_idle = std::max(of_idle, peer.skip_times().Of(0, step_time_));
    }
  }
  SimTime end = busy_until_;
  for (std::size_t step = 0; step < steps; ++step) {
    double duration = first.Of(step, step_time_);
    if (ranks.size() > 1) {
      duration = std::max(duration, of_idle);
      for (const Rank::SkipTimes& peer : busy_peers_)
        duration = std::max(duration, peer.Of(step, step_time_));
    }
    own[step] = end += Bounded(duration);
    if (end >= last_end) return step;
  }
  return steps;
}

std::size_t RankGroup::TimeEvenSkip(std::size_t steps, SimTime each, SimTime last_end) {
  steps = std::min<std::size_t>(steps, std::max<SimTime>(last_end - busy_until_ - 1, 0) / each);
  ForStepsAndBeyond(steps, [each, own = ends() + depth_ - 1, end = busy_until_](
                               std::size_t step) mutable { own[step] = end += each; });
  return steps;
}

void RankGroup::BookSkip(auto ranks, std::size_t steps) {
  assert(0 < steps && steps <= skipped_);
  const std::span<const SimTime> own(ends() + depth_ - 1, steps);
  TokenCount tokens;
  for (const Rank& rank : ranks) tokens += rank.planner().decoders().tokens();
  const std::span<const SimTime> settled_at(ends(), steps - 1);
  for (Rank& rank : ranks) rank.BookSkip(busy_until_, own, settled_at, tokens);
  busy_until_ = own.back();
  ForgetEnds(steps - 1);
  skipped_ = 0;
  AwaitOldest();
}

bool RankGroup::has_unbooked_evictions() const {
  return skipped_ > 0 && std::ranges::any_of(ranks_, [&](const Rank& rank) {
           return rank.planner().EvictsWithin(skipped_);
         });
}

void RankGroup::CatchUp(SimTime time) {
  if (skipped_ == 0) return;
  const std::span planned_at(ends(), skipped_ - 1);  // of all steps but the first
  BookSkip(ranks_, 1 + std::ranges::lower_bound(planned_at, time) - planned_at.begin());
}

}  // namespace kvsim::internal
