#include "study/check/explain.h"

#include <algorithm>
#include <optional>
#include <ranges>
#include <string>
#include <tuple>
#include <vector>

#include "absl/strings/str_format.h"
#include "base/quantity.h"
#include "base/text.h"
#include "settings/rows.h"
#include "study/holders/held_bytes.h"
#include "study/holders/largest_holders.h"
#include "study/metric/turning_away.h"
#include "study/run/simulate.h"
#include "study/run/time_text.h"

namespace kvsim::internal {
namespace {

struct Incident {
  std::string what;
  std::vector<RequestId> requests;
  std::optional<StepRecord> step;  // if absent, the last on `replica` that began by `time`
  Nanos time = 0;
  std::optional<int> replica;  // absent if it is the whole fleet's, whose step is only a ledger
  bool precedes_step = false;  // it is about the memory as the step at `time` found it
};

std::optional<Incident> FirstPreempted(const RunResult& run) {
  const std::optional<FirstPreemption>& first = run.replay.total.first_preemption;
  if (!first) return std::nullopt;
  Incident incident{.what = absl::StrFormat("Memory first ran out: request %s was preempted",
                                            RequestName(*run.trace, first->victim)),
                    .requests = {first->victim},
                    .step = StepRecord{.step = first->step, .ledger = first->ledger},
                    .time = first->time,
                    .replica = first->replica,
                    .precedes_step = true};
  if (first->needed_by != first->victim) {
    absl::StrAppendFormat(&incident.what, " to make room for request %s",
                          RequestName(*run.trace, first->needed_by));
    incident.requests.push_back(first->needed_by);
  }
  return incident;
}

std::optional<Incident> FirstTurnedAway(const RunResult& run, Status status) {
  std::optional<Incident> first;
  for (RequestId id = 0; id < std::ssize(run.replay.outcomes); ++id) {
    const Outcome& outcome = run.replay.outcomes[id];
    if (outcome.status != status) continue;
    Nanos time = outcome.arrival;
    if (status == Status::kTruncated) time = outcome.finish - 1;  // within its last step
    if (status == Status::kTimedOut) time += run.config.clients.timeout.value_or(0);
    if (first && first->time <= time) continue;
    first = {
        .what = absl::StrFormat("Request %s was the first %s (reason: %s)",
                                RequestName(*run.trace, id), Name(status), Name(outcome.reason)),
        .requests = {id},
        .time = time,
        .replica = outcome.replica};
  }
  return first;
}

// Those that had started and not ended, the largest first.
std::vector<RequestId> RequestsInFlight(const RunResult& run, Nanos time) {
  std::vector<RequestId> ids;
  for (RequestId id = 0; id < std::ssize(run.replay.outcomes); ++id) {
    const Outcome& outcome = run.replay.outcomes[id];
    if (outcome.first_scheduled <= time && time < outcome.finish && outcome.finish != kNever) {
      ids.push_back(id);
    }
  }
  std::ranges::stable_sort(ids, {}, [&](RequestId id) { return -run.trace->requests[id].prompt; });
  return ids;
}

// Replays `job`, and returns the step that `better` prefers to all others that came before it.
template <typename Better>
std::optional<StepRecord> FindStep(const Job& job, ReplayOptions options, const Better& better) {
  std::optional<StepRecord> found;
  options.on_step = [&](const StepRecord& step) {
    if (better(step, found)) found = step;
  };
  Simulate(job, options);
  return found;
}

// A fleet has no steps in common, so its ledger is known only at the peak of allocation.
std::optional<Incident> FleetAtItsPeak(const RunResult& run, const Condition& failed) {
  const Activity& fleet = run.replay.total;
  const auto peak = static_cast<double>(fleet.at_peak[kAllocated]);
  if (failed.metric != "ledger.peak.allocated_bytes" || peak < failed.bound) return std::nullopt;
  return Incident{.what = "The fleet's allocation reached its peak",
                  .requests = RequestsInFlight(run, fleet.peak_time),
                  .step = StepRecord{.ledger = fleet.at_peak},
                  .time = fleet.peak_time};
}

// The first step at which the only engine's ledger passed an upper limit on a peak.
std::optional<Incident> FirstOverLimit(const Job& job, const RunResult& run,
                                       const Condition& failed, const ReplayOptions& options) {
  const auto* column = std::ranges::find_if(kLedgerColumnNames, [&](std::string_view name) {
    return failed.metric == absl::StrFormat("ledger.peak.%s", name);
  });
  if (column == kLedgerColumnNames.end()) return std::nullopt;
  const auto step = FindStep(job, options, [&](const StepRecord& next, const auto& found) {
    const auto bytes = static_cast<double>(next.ledger[column - kLedgerColumnNames.begin()]);
    return bytes >= failed.bound && !failed.Accepts(bytes) && next.start >= run.config.warmup &&
           !found;
  });
  if (!step) return std::nullopt;
  return Incident{.what = absl::StrFormat("%s first passed the limit", *column),
                  .requests = RequestsInFlight(run, step->start),
                  .step = step,
                  .time = step->start,
                  .replica = step->replica};
}

// When the tenant or priority that a condition on held memory is about held the most.
std::optional<Incident> HolderAtItsPeak(const RunResult& run, const Condition& failed) {
  const std::string& metric = failed.metric;
  if (!Contains(metric, "held_") && !metric.starts_with("fairness.")) return std::nullopt;
  const bool of_priority = metric.starts_with("by_priority");
  const std::string kind = of_priority ? "priority" : "tenant";
  const std::vector<RequestGroup> groups =
      of_priority ? GroupsByPriority(*run.trace) : GroupsByTenant(*run.trace);
  if (!run.replay.holdings || groups.empty()) return std::nullopt;
  const std::vector<HeldLevel> held = HeldBytes(run, *run.replay.holdings, groups);
  const auto relevance = [&](std::size_t i) {
    const bool is_named = metric.starts_with("by_" + kind + "." + groups[i].name + ".held_");
    const auto peak = static_cast<double>(held[i].peak);
    return std::tuple(is_named, groups[i].name != kOtherHolders,
                      metric.ends_with("pool_fraction") ? peak : held[i].mean);
  };
  const std::size_t chosen =
      std::ranges::max(std::views::iota(std::size_t{0}, groups.size()), {}, relevance);
  return Incident{.what = absl::StrFormat("The %s %s held its most, %s", kind, groups[chosen].name,
                                          FormatBytes(static_cast<double>(held[chosen].peak))),
                  .time = held[chosen].peak_time,
                  .replica = run.replay.replicas.empty() ? std::optional(0) : std::nullopt};
}

// A preemption bears on latency and hits too, so it is shown when nothing closer is found.
std::optional<Incident> IncidentBehind(const Job& job, const RunResult& run,
                                       const Condition& failed, const ReplayOptions& options) {
  if (std::optional<Incident> holder = HolderAtItsPeak(run, failed)) return holder;
  for (const Status status : kWaysToTurnAway) {
    if (failed.metric.find(Name(status)) != std::string::npos) return FirstTurnedAway(run, status);
  }
  const std::optional<Incident> over = !run.replay.replicas.empty()
                                           ? FleetAtItsPeak(run, failed)
                                           : FirstOverLimit(job, run, failed, options);
  return over ? over : FirstPreempted(run);
}

}  // namespace

std::optional<FailureEvent> ExplainFailure(const Job& job, const Condition& failed,
                                           const ReplayOptions& options) {
  constexpr std::size_t kMostShown = 8;
  Job followed = job;
  followed.settings.Set(kSetting.holders, true);
  const RunResult run = Simulate(followed, options);
  std::optional<Incident> incident = IncidentBehind(job, run, failed, options);
  if (!incident) return std::nullopt;
  if (!incident->step && incident->replica) {
    incident->step = FindStep(job, options, [&](const StepRecord& next, const auto&) {
      return next.replica == incident->replica && next.start <= incident->time;
    });
  }
  FailureEvent event{.what = incident->what,
                     .time_ns = incident->time,
                     .time = TimeText(*run.trace, incident->time),
                     .requests_involved = incident->requests.size()};
  for (const RequestId id : incident->requests) {
    if (event.requests.size() == kMostShown) break;
    event.requests.push_back({.id = id,
                              .arrival_ns = run.replay.outcomes[id].arrival,
                              .prompt_tokens = run.trace->requests[id].prompt,
                              .output_tokens = run.trace->requests[id].output,
                              .name = RequestName(*run.trace, id),
                              .arrival = TimeText(*run.trace, run.replay.outcomes[id].arrival)});
  }
  if (run.replay.holdings) {
    const Nanos time = incident->time - (incident->precedes_step ? 1 : 0);
    event.holders = HoldersAt(run, *run.replay.holdings, time, incident->replica);
  }
  if (!run.replay.replicas.empty()) event.replica = incident->replica;
  if (const std::optional<StepRecord>& step = incident->step) {
    if (incident->replica) event.step = step->step;
    Ledger& ledger = event.ledger.emplace(step->ledger);
    if (!run.config.cache.blocks) ledger[kFree] = kNever;
  }
  return event;
}

}  // namespace kvsim::internal
