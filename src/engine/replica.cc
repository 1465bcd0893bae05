#include "engine/replica.h"

#include <algorithm>

#include "base/fail.h"

namespace kvsim {
namespace {

// With two steps open, this many empty plans in a row mean that nothing more will change.
constexpr int kMostBarrenPlans = 3;
// A policy may put off an idle engine this many times in a row.
constexpr std::int64_t kMostBarrenAlarms = 100'000;

constexpr Moment SettleMoment(Nanos time) { return 2 * time; }
constexpr Moment PlanMoment(Nanos time) { return ArrivalMoment(time); }

Nanos ToNanos(double duration) {
  return static_cast<Nanos>(duration + 0.5);
}  // NOLINT: never negative

}  // namespace

Replica::Replica(RunContext& run, int index, FleetPeaks::Track* track)
    : run_(run),
      index_(index),
      clock_(run.config.step_time),
      scheduler_(run, index),
      meter_(run.timeline, run.config.warmup, track),
      beats_(Stretch::kMostSteps) {
  meter_.Rest(0, scheduler_.Read());
}

void Replica::Submit(RequestId id, Nanos time) {
  if (scheduler_.Submit(id, time) && is_idle_) next_moment_ = PlanMoment(std::max(now_, time));
}

void Replica::Advance(Moment limit) {
  while (true) {
    const Moment before = std::min(limit, ArrivalMoment(run_.clients.next_time()));
    if (next_moment_ >= before) return;
    now_ = next_moment_ / 2;
    if (next_moment_ == SettleMoment(now_)) {
      Settle();
    } else {
      Plan();
      if (open_ == static_cast<std::size_t>(scheduler_.depth())) Coast(before);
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
  const bool plans = scheduler_.has_unfinished() && barren_plans_ < kMostBarrenPlans;
  if (plans) {
    ++open_;
    OpenStep& step = newest();
    Activity& activity = scheduler_.activity();
    const std::int64_t preemptions = activity.preemptions;
    const Nanos start = std::max(now_, busy_until_);
    const StepLoad load = scheduler_.Plan(now_, start, step, ahead);
    if (preemptions == 0 && activity.preemptions > 0)
      activity.first_preemption->ledger = LedgerOf(last_gauges_);

    step.end = now_;
    const bool is_barren = !step.has_work && activity.preemptions == preemptions &&
                           (ahead == nullptr || !ahead->has_work);
    barren_plans_ = is_barren ? barren_plans_ + 1 : 0;
    if (step.has_work) {
      const double duration = clock_.OfBatch(load) + clock_.OfContext(load);
      if (duration > static_cast<double>(kMaxTime - start)) {
        Fail("the simulated time passed 73 years; check --step-time and the trace's time unit");
      }
      step.end = busy_until_ = start + ToNanos(duration);
      last_gauges_ = scheduler_.Read();
      meter_.AddStep(start, step.end - start, last_gauges_);
      if (run_.options.on_step) Report(start, step.end, load.tokens, last_gauges_);
      barren_alarms_ = 0;
    }
  }
  if (open_ == 0) {
    GoIdle();
  } else if (!plans || open_ == static_cast<std::size_t>(scheduler_.depth())) {
    next_moment_ = SettleMoment(std::max(now_, oldest().end));
  }
}

void Replica::GoIdle() {
  is_idle_ = true;
  barren_plans_ = 0;
  meter_.Rest(now_, scheduler_.Read());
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

  Sleepers& sleepers = scheduler_.sleepers();
  const Nanos until = std::min({limit / 2, lull.until, kMaxTime});
  const Nanos last_end =
      std::min(busy_until_ + std::min(meter_.room(), Stretch::kLongest), kMaxTime);
  const std::int64_t most_steps = std::min(lull.steps, Stretch::kMostSteps);
  const Position most_takes = std::min(lull.takes, Stretch::kMostTakes);
  const Lengths growth = sleepers.growth();
  StepLoad load = {.tokens = sleepers.count(),
                   .context = sleepers.lengths().computed,
                   .cache_bytes = sleepers.lengths().logical,
                   .decodes = true};
  const double of_batch = clock_.OfBatch(load);
  const bool is_async = scheduler_.depth() > 1;

  Nanos now = now_;
  Nanos oldest_end = std::max(now_, oldest().end);
  Beat beat = {.end = busy_until_};
  std::int64_t steps = 0;
  while (steps < most_steps && oldest_end < until && !sleepers.HasDue()) {
    load.context += growth.computed;
    load.cache_bytes += growth.logical;
    const double duration = of_batch + clock_.OfContext(load);
    if (beat.takes + sleepers.takes() > most_takes ||
        duration >= static_cast<double>(last_end - beat.end))
      break;
    const Nanos start = beat.end;
    beat = {start + ToNanos(duration), beat.takes + sleepers.takes()};
    beats_[steps++] = beat;
    sleepers.EndRound();
    now = oldest_end;
    oldest_end = is_async ? start : beat.end;
  }
  if (steps == 0) return;

  Stretch stretch = {.start = busy_until_,
                     .before = last_gauges_,
                     .per_step = scheduler_.ReadChange({}, growth, {}),
                     .per_take = beat.takes > 0 ? scheduler_.ReadChangePerTake() : Gauges{},
                     .beats = std::span(beats_).first(steps)};
  meter_.AddStretch(stretch);
  for (std::int64_t i = 0; run_.options.on_step && i < steps; ++i) {
    Report(stretch.StartOf(i), beats_[i].end, load.tokens, stretch.At(i));
  }
  scheduler_.EndLull(steps, beat.takes);
  last_gauges_ = scheduler_.Read();
  now_ = now;
  newest().end = busy_until_ = beat.end;
  oldest().end = oldest_end;
  next_moment_ = SettleMoment(oldest_end);
}

void Replica::Report(Nanos start, Nanos end, Tokens tokens, const Gauges& gauges) {
  run_.options.on_step({.replica = index_,
                        .step = reported_steps_++,
                        .start = start,
                        .duration = end - start,
                        .running = gauges[kRunning],
                        .waiting = gauges[kWaiting],
                        .scheduled_tokens = tokens,
                        .preemptions = scheduler_.activity().preemptions,
                        .ledger = LedgerOf(gauges)});
}

Nanos Replica::Stop() {
  if (scheduler_.has_unfinished()) scheduler_.FailStuck();
  return meter_.measured();
}

Activity Replica::Finish(Nanos end) {
  meter_.Finish(end);
  Activity activity = scheduler_.activity();
  activity.end = busy_until_;
  activity.usage = meter_.total().Over(end - run_.config.warmup);
  activity.at_peak = meter_.high_water().ledger;
  activity.peak_time = meter_.high_water().time;
  activity.at_end = LedgerOf(scheduler_.Read());
  return activity;
}

}  // namespace kvsim
