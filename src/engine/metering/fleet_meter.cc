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
      prefill_ranks_(config.prefill ? config.prefill->ranks() : 0),
      whole_(config.all_ranks(), warmup_, timeline) {
  if (!config.prefill) return;
  if (timeline != nullptr) timeline->AddSides();
  int rank = 0;
  for (const int ranks : {prefill_ranks_, config.ranks()}) {
    FleetPeaks& side = sides_.emplace_back(ranks, warmup_, timeline, sides_.size());
    for (int i = 0; i < ranks; ++i) whole_.track(rank++).CopyTo(side.track(i));
  }
}

void FleetMeter::MergeUntil(SimTime time) {
  whole_.MergeUntil(time);
  for (FleetPeaks& side : sides_) side.MergeUntil(time);
}

void FleetMeter::Finish(SimTime end, std::span<const Tally> tallies, Replay& replay) {
  const std::span<const Activity> ranks = replay.replicas;
  replay.total = Sum(whole_, ranks, tallies, end);
  if (sides_.empty()) return;
  replay.sides = {
      Sum(sides_.front(), ranks.first(prefill_ranks_), tallies.first(prefill_ranks_), end),
      Sum(sides_.back(), ranks.subspan(prefill_ranks_), tallies.subspan(prefill_ranks_), end)};
}

Activity FleetMeter::Sum(FleetPeaks& peaks, std::span<const Activity> ranks,
                         std::span<const Tally> tallies, SimTime end) const {
  Activity total;
  for (const Activity& rank : ranks) AddCounts(total, rank);
  peaks.Finish(end);
  Tally tally = {.peak = peaks.peak()};
  for (const Tally& part : tallies) tally.AddArea(part);
  total.usage = tally.Over(end - warmup_);
  total.at_peak = peaks.high_water().ledger;
  total.peak_time = peaks.high_water().time;
  return total;
}

}  // namespace kvsim::internal
