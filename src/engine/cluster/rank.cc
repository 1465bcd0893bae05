#include "engine/cluster/rank.h"

#include <optional>

namespace kvsim::internal {
namespace {

FleetSide SideOf(Role role) {
  if (role == Role::kWhole) return std::nullopt;
  return role == Role::kPrefill ? 0 : 1;
}

}  // namespace

Rank::Rank(const RankContext& context, Track* track)
    : run_(context.run),
      index_(context.index),
      planner_(MakePlanner(context)),
      meter_(run_.timeline, run_.config.warmup, track, SideOf(context.role)) {
  for (const auto& observer : run_.observers) observer->OnStart(index_, planner_->history());
  Rest(0);
}

const StepPlan& Rank::Plan(SimTime start) {
  std::optional<FirstPreemption>& first = planner_->activity().first_preemption;
  const bool had_preempted = first.has_value();
  StepPlan& plan = planner_->Plan(start);
  load_ = &plan.load;
  if (!had_preempted && first) first->ledger = LedgerOf(level_);
  return plan;
}

void Rank::MeterStep(SimTime start, SimTime end) {
  planner_->Read(level_);
  meter_.AddStep(start, end - start, level_);
  TellLevel(start);
  if (run_.options.on_step) Report(start, end, *load_, level_);
}

void Rank::Rest(SimTime time) {
  planner_->Read(level_);
  meter_.Rest(time, level_, planner_->config().cache.blocks.has_value());
  TellLevel(time);
}

void Rank::TellLevel(SimTime start) const {
  if (!run_.observes_blocks) return;
  for (const auto& observer : run_.observers) observer->OnLevel(index_, start);
}

double Rank::TimeBatch(const StepTime& step_time, TokenCount group_tokens) {
  const StepLoad load = WithPeers(planner_->decoders().load(), group_tokens);
  of_batch_ = step_time.OfBatch(load);
  return of_batch_ + step_time.OfContext(load);
}

void Rank::BookSkip(SimTime start, std::span<const SimTime> ends,
                    std::span<const SimTime> settled_at, TokenCount group_tokens) {
  const SkipTimes times = skip_times();
  skip_.start = start;
  skip_.ends = ends;
  planner_->Skip(settled_at, skip_);
  meter_.AddSkipped(skip_);
  TellLevel(start);
  if (run_.options.on_step) ReportSkip(times, group_tokens);
  if (!planner_->activity().first_preemption) level_ = skip_.last;
}

void Rank::ReportSkip(const SkipTimes& times, TokenCount group_tokens) {
  const StepLoad load = WithPeers(planner_->decoders().load(), group_tokens);
  for (std::size_t i = 0; i < skip_.size(); ++i)
    Report(skip_.StartOf(i), skip_.ends[i], times.LoadAt(i, load), skip_.At(i));
}

// A rank that only keeps pace with its group has no step of its own.
void Rank::Report(SimTime start, SimTime end, const StepLoad& load, const Gauges& gauges) {
  if (load.tokens == 0) return;
  run_.options.on_step({.replica = index_,
                        .step = reported_steps_++,
                        .start = start,
                        .duration = end - start,
                        .running = static_cast<std::int64_t>(planner_->running()),
                        .waiting = gauges[kWaiting],
                        .scheduled_tokens = load.tokens,
                        .preemptions = planner_->activity().preemptions,
                        .ledger = LedgerOf(gauges),
                        .load = load});
}

SimTime Rank::Stop() {
  if (planner_->has_unfinished()) planner_->FailStuck();
  return meter_.measured();
}

Activity Rank::Finish(SimTime end) {
  Activity activity = planner_->activity();
  activity.end = meter_.measured();
  meter_.Finish(end);
  activity.usage = meter_.total().Over(end - run_.config.warmup);
  activity.at_peak = meter_.high_water().ledger;
  activity.peak_time = meter_.high_water().time;
  planner_->Read(level_);
  activity.at_end = LedgerOf(level_);
  return activity;
}

}  // namespace kvsim::internal
