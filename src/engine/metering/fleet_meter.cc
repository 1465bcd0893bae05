#include "engine/metering/fleet_meter.h"

#include <algorithm>
#include <cstddef>

namespace kvsim::internal {
namespace {

void AddCounts(Activity& total, const Activity& part) {
  total.steps += part.steps;
  total.end = std::max(total.end, part.end);
  total.computed_tokens += part.computed_tokens;
  total.recomputed_tokens += part.recomputed_tokens;
  total.preemptions += part.preemptions;
  if (part.first_preemption &&
      (!total.first_preemption || part.first_preemption->time < total.first_preemption->time)) {
    total.first_preemption = part.first_preemption;
  }
  for (std::size_t i = 0; i < kLedgerColumns; ++i) total.at_end[i] += part.at_end[i];
  for (std::size_t i = 0; i < total.pools.size(); ++i) {
    total.pools[i].shortages += part.pools[i].shortages;
    total.pools[i].evicted_slots += part.pools[i].evicted_slots;
  }
  total.host.stored_bytes += part.host.stored_bytes;
  total.host.loaded_bytes += part.host.loaded_bytes;
  total.host.evicted_bytes += part.host.evicted_bytes;
  total.host.load_time += part.host.load_time;
  total.host.prefill_time_saved += part.host.prefill_time_saved;
  total.transfers.transfers += part.transfers.transfers;
  total.transfers.bytes += part.transfers.bytes;
  total.transfers.time += part.transfers.time;
}

}  // namespace

FleetMeter::FleetMeter(const EngineConfig& config, Timeline* timeline)
    : warmup_(config.warmup),
      timeline_(timeline),
      prefill_ranks_(config.prefill ? config.prefill->ranks() : 0) {
  for (int rank = 0; rank < config.all_ranks(); ++rank) tracks_.emplace_back(rank, woken_);
  if (!config.prefill) {
    parts_.push_back({{warmup_, timeline}});
    return;
  }
  if (timeline != nullptr) timeline->AddSides();
  for (const std::size_t side : {0, 1}) parts_.push_back({{warmup_, timeline, side}});
  both_sides_ = {{warmup_, timeline}};
}

void FleetMeter::MergeUntil(SimTime time) {
  for (Track* track : woken_) {
    FleetPeaks::Span& span = PartOf(*track).span;
    AddTo(span.resting, track->resting_level(), -1);
    span.active.push_back(track);
  }
  woken_.clear();
  while (merged_ < time) {
    SimTime until = merged_ < warmup_ ? std::min(time, warmup_) : time;
    if (timeline_ != nullptr) until = EndOfSpan(until);
    if (timeline_ != nullptr || merged_ >= warmup_) MergeSpan(until);
    merged_ = until;
    for (Part& part : parts_) {
      std::erase_if(part.span.active, [&](Track* track) {
        track->Forget(merged_);
        if (!track->TryRest()) return false;
        AddTo(part.span.resting, track->resting_level());
        return true;
      });
    }
  }
}

// A span lies within one interval, or covers whole ones in which no level changes.
SimTime FleetMeter::EndOfSpan(SimTime limit) {
  SimTime level_until = limit;
  for (const Part& part : parts_) {
    for (const Track* track : part.span.active)
      level_until = std::min(level_until, track->level_until());
  }
  level_until = timeline_->BoundaryBefore(std::max(level_until, merged_));
  if (level_until > merged_ && timeline_->BoundaryBefore(merged_) == merged_) return level_until;
  return std::min(limit, timeline_->BoundaryAfter(merged_));
}

void FleetMeter::MergeSpan(SimTime until) {
  for (auto& [peaks, span] : parts_) {
    span.all = {span.resting};
    for (const Track* track : span.active) span.Include(track->Summarize(merged_, until));
    peaks.Add(span, merged_, until);
  }
  if (!both_sides_) return;
  JoinSides();
  both_sides_->peaks.Add(both_sides_->span, merged_, until);
}

void FleetMeter::JoinSides() {
  FleetPeaks::Span& both = both_sides_->span = parts_.front().span;
  const FleetPeaks::Span& decode = parts_.back().span;
  AddTo(both.resting, decode.resting);
  both.Include(decode.all);
  both.active.insert(both.active.end(), decode.active.begin(), decode.active.end());
}

void FleetMeter::Finish(SimTime end, std::span<const Meter* const> meters, Replay& replay) {
  MergeUntil(end);
  if (both_sides_) JoinSides();
  const std::span<const Activity> ranks = replay.replicas;
  replay.total =
      Sum(both_sides_ ? *both_sides_ : parts_.front(), ranks, meters, end, /*is_side=*/false);
  if (!both_sides_) return;
  replay.sides = {Sum(parts_.front(), ranks.first(prefill_ranks_), meters.first(prefill_ranks_),
                      end, /*is_side=*/true),
                  Sum(parts_.back(), ranks.subspan(prefill_ranks_), meters.subspan(prefill_ranks_),
                      end, /*is_side=*/true)};
}

Activity FleetMeter::Sum(Part& part, std::span<const Activity> ranks,
                         std::span<const Meter* const> meters, SimTime end, bool is_side) const {
  Activity total;
  for (const Activity& rank : ranks) AddCounts(total, rank);
  FleetPeaks& peaks = part.peaks;
  peaks.Finish(end, part.span.At(kNever));
  Tally tally = {.peak = peaks.peak()};
  for (const Meter* meter : meters) {
    tally.AddArea(meter->total());
    if (is_side) tally.AddArea(meter->held_at_rest());
  }
  total.usage = tally.Over(end - warmup_);
  total.at_peak = peaks.high_water().ledger;
  total.peak_time = peaks.high_water().time;
  return total;
}

}  // namespace kvsim::internal
