#include "engine/replica.h"

#include <algorithm>

#include "base/fail.h"

namespace kvsim::internal {
namespace {

// With two steps open, this many empty plans in a row mean that nothing more will change.
constexpr int kMostBarrenPlans = 3;
// A policy may put off an idle engine this many times in a row.
constexpr std::int64_t kMostBarrenAlarms = 100'000;

constexpr Moment SettleMoment(Nanos time) { return 2 * time; }
constexpr Moment PlanMoment(Nanos time) { return ArrivalMoment(time); }

// NOLINTNEXTLINE(bugprone-incorrect-roundings): it is never negative, and llround is a call.
Nanos ToNanos(double duration) { return static_cast<Nanos>(duration + 0.5); }

}  // namespace

Replica::Replica(RunContext& run, int index, Track* track)
    : run_(run),
      index_(index),
      clock_(run.config.step_time),
      scheduler_(run, index),
      meter_(run.timeline, run.config.warmup, track),
      beats_(Stretch::kMostSteps) {
  meter_.Rest(0, ReadLevel());
}

void Replica::Submit(RequestId id, Nanos time) {
  barren_plans_ = 0;
  if (scheduler_.Submit(id, time) && is_idle_) next_moment_ = PlanMoment(std::max(now_, time));
}

void Replica::Advance(Moment limit) {
  // A plan can end requests too, and so bring the clients' next one forward.
  const auto before = [&] { return std::min(limit, ArrivalMoment(run_.clients.next_time())); };
  while (next_moment_ < before()) {
    now_ = next_moment_ / 2;
    if (next_moment_ == SettleMoment(now_)) {
      Settle();
    } else {
      Plan();
      if (open_ == static_cast<std::size_t>(scheduler_.depth())) Coast(before());
    }
    run_.Pulse();
  }
}

void Replica::Settle() {
  scheduler_.Settle(oldest(), now_);
  oldest_ = (oldest_ + 1) % steps_.size();
  --open_;
  next_moment_ = PlanMoment(now_);
}

void Replica::Plan() {
  is_idle_ = false;
  OpenStep* ahead = open_ > 0 ? &newest() : nullptr;
  scheduler_.Expire(now_, ahead);
  if (scheduler_.is_offloading()) barren_plans_ = 0;
  const bool plans = (scheduler_.has_unfinished() || scheduler_.is_offloading()) &&
                     barren_plans_ < kMostBarrenPlans;
  if (plans) RunStep(ahead);
  if (open_ == 0) {
    GoIdle();
  } else if (!plans || open_ == static_cast<std::size_t>(scheduler_.depth())) {
    next_moment_ = SettleMoment(std::max(now_, oldest().end));
  }
}

void Replica::RunStep(OpenStep* ahead) {
  ++open_;
  OpenStep& step = newest();
  Activity& activity = scheduler_.activity();
  const std::int64_t preemptions = activity.preemptions;
  const Nanos start = std::max(now_, busy_until_);
  const StepLoad load = scheduler_.Plan(now_, start, step, ahead);
  if (preemptions == 0 && activity.first_preemption)
    activity.first_preemption->ledger = LedgerOf(stretch_.before);

  if (!step.has_work) {
    const bool may_change =
        activity.preemptions > preemptions || (ahead != nullptr && ahead->has_work);
    barren_plans_ = may_change ? 0 : barren_plans_ + 1;
    step.end = now_;
    return;
  }
  barren_plans_ = 0;
  barren_alarms_ = 0;
  const double duration = clock_.OfBatch(load) + clock_.OfContext(load);
  if (duration > static_cast<double>(kMaxTime - start)) {
    Fail("the simulated time passed 73 years; check --step-time and the trace's time unit");
  }
  step.end = busy_until_ = start + ToNanos(duration);
  const Gauges& level = ReadLevel();
  meter_.AddStep(start, step.end - start, level);
  if (run_.options.on_step) Report(start, step.end, load, level);
}

const Gauges& Replica::ReadLevel() {
  scheduler_.Read(stretch_.before);
  return stretch_.before;
}

void Replica::GoIdle() {
  is_idle_ = true;
  barren_plans_ = 0;
  meter_.Rest(now_, ReadLevel());
  const Nanos alarm = scheduler_.has_unfinished() ? scheduler_.NextAlarm() : kNever;
  if (alarm != kNever && ++barren_alarms_ > kMostBarrenAlarms + run_.ended) scheduler_.FailStuck();
  next_moment_ = alarm > now_ && alarm <= kMaxTime ? PlanMoment(alarm) : kNever;
}

// Runs the steps in which every request sleeps. Each stands for a turn of the loop: the oldest open
// step settles, which changes nothing, and one more is planned.
void Replica::Coast(Moment limit) {
  if (!oldest().entries.empty() || !newest().entries.empty()) return;
  const Scheduler::Lull lull = scheduler_.FindLull();
  if (lull.steps <= 0) return;
  const std::size_t steps = FindBeats(lull, std::min({limit / 2, lull.until, kMaxTime}));
  if (steps == 0) return;

  stretch_.start = busy_until_;
  stretch_.beats = std::span(beats_).first(steps);
  scheduler_.ReadSlopes(stretch_);
  meter_.AddStretch(stretch_);
  for (std::size_t i = 0; run_.options.on_step && i < steps; ++i) {
    const Sleepers& sleepers = scheduler_.sleepers();
    const auto taken = static_cast<std::int64_t>(i) + 1;
    Report(stretch_.StartOf(i), beats_[i].end,
           {.tokens = sleepers.count(),
            .context = sleepers.lengths().computed + taken * sleepers.growth().computed,
            .cache_bytes = sleepers.lengths().logical + taken * sleepers.growth().logical,
            .decodes = true,
            .sequences = sleepers.count()},
           stretch_.At(i));
  }
  scheduler_.EndLull(std::ssize(stretch_.beats), stretch_.beats.back().takes);
  ReadLevel();
  oldest().end = stretch_.StartOf(steps - 1);
  newest().end = busy_until_ = stretch_.beats.back().end;  // the same step, if only one is open
  next_moment_ = SettleMoment(oldest().end);
}

// Fills beats_ with the steps of the lull that are planned before `until`; returns how many.
std::size_t Replica::FindBeats(const Scheduler::Lull& lull, Nanos until) {
  const Sleepers& sleepers = scheduler_.sleepers();
  const Lengths growth = sleepers.growth();
  StepLoad load = {.tokens = sleepers.count(),
                   .context = sleepers.lengths().computed,
                   .cache_bytes = sleepers.lengths().logical,
                   .decodes = true,
                   .sequences = sleepers.count()};
  const StepTime clock = clock_;  // a copy stays in registers
  const double of_batch = clock.OfBatch(load);
  const bool is_async = scheduler_.depth() > 1;
  const Nanos last_end =
      std::min(busy_until_ + std::min(meter_.room(), Stretch::kLongest), kMaxTime);
  const Position most_takes = std::min(lull.takes, Stretch::kMostTakes);

  Nanos planned_at = std::max(now_, oldest().end);
  Beat latest = {.end = busy_until_};
  Sleepers::Forecast round(sleepers);
  const std::span<Beat> beats = std::span(beats_).first(std::min(lull.steps, Stretch::kMostSteps));
  for (Beat& beat : beats) {
    load.context += growth.computed;
    load.cache_bytes += growth.logical;
    const double duration = std::min(of_batch + clock.OfContext(load), double{kMaxTime});
    const Beat next = {latest.end + ToNanos(duration), latest.takes + round.takes()};
    if (planned_at >= until || round.HasDue() || next.takes > most_takes || next.end >= last_end) {
      return &beat - beats.data();
    }
    planned_at = is_async ? latest.end : next.end;
    beat = latest = next;
    round.Next();
  }
  return beats.size();
}

void Replica::Report(Nanos start, Nanos end, const StepLoad& load, const Gauges& gauges) {
  run_.options.on_step({.replica = index_,
                        .step = reported_steps_++,
                        .start = start,
                        .duration = end - start,
                        .running = gauges[kRunning],
                        .waiting = gauges[kWaiting],
                        .scheduled_tokens = load.tokens,
                        .preemptions = scheduler_.activity().preemptions,
                        .ledger = LedgerOf(gauges),
                        .load = load});
}

Nanos Replica::Stop() {
  if (scheduler_.has_unfinished()) scheduler_.FailStuck();
  return meter_.measured();
}

Activity Replica::Finish(Nanos end) {
  Activity activity = scheduler_.activity();
  activity.end = meter_.measured();
  meter_.Finish(end);
  activity.usage = meter_.total().Over(end - run_.config.warmup);
  activity.at_peak = meter_.high_water().ledger;
  activity.peak_time = meter_.high_water().time;
  activity.at_end = LedgerOf(ReadLevel());
  return activity;
}

}  // namespace kvsim::internal
