#include "report/run_words.h"

#include <algorithm>
#include <cmath>
#include <optional>
#include <span>

#include "absl/strings/str_format.h"
#include "base/quantity.h"
#include "report/ledger_rows.h"
#include "report/miss_rows.h"
#include "report/run_tables.h"
#include "settings/rows.h"
#include "study/holders/largest_holders.h"
#include "study/run/time_text.h"
#include "trace/reuse.h"

namespace kvsim::internal {
namespace {

std::string PayloadSentence(const LedgerSummary& ledger) {
  if (!ledger.physical_waste_fraction) return "No request held memory for any time.";
  const double waste = *ledger.physical_waste_fraction;
  const WastePart& largest = *std::ranges::max_element(
      kWasteParts, {}, [&](const WastePart& part) { return ledger.mean[part.column]; });
  if (ledger.mean[largest.column] == 0) return "All of the allocated bytes are payload.";
  return absl::StrFormat("Payload is %s of the allocated bytes. The largest waste is %s, at %s.",
                         ShareText(1 - waste), largest.name,
                         ShareText(ledger.mean[largest.column] / ledger.mean[kAllocated]));
}

std::string ShortageSentence(const RunSummary& is) {
  if (is.pool.unbounded) return "The pool is unbounded; --gpu gives it a size.";
  if (is.preemptions.total == 0) return "No request was preempted.";
  const auto preempts = [](const EngineMetrics& replica) { return replica.preemptions.total > 0; };
  const std::string where =
      is.replicas.empty()
          ? ""
          : " on " + FormatCount(std::ranges::count_if(is.replicas, preempts), "replica");
  return absl::StrFormat("Memory ran out%s: %s.", where,
                         FormatCount(is.preemptions.total, "preemption"));
}

std::string PeakSentence(const RunResult& run) {
  const RunSummary& is = run.metrics;
  const std::string share =
      is.kv_cache_usage.peak
          ? absl::StrFormat(" (%s of the pool)", ShareText(is.kv_cache_usage.peak))
          : "";
  return absl::StrFormat("KV cache usage peaks at %s%s at %s. %s",
                         FormatBytes(is.ledger.peak[kAllocated]), share,
                         TimeText(*run.trace, is.ledger.peak_time_ns), ShortageSentence(is));
}

std::string HitSentence(const RunResult& run) {
  const RunSummary& is = run.metrics;
  std::string text = !run.config.SideOf(0).cache.prefix_caching ? "Prefix caching is off."
                     : is.prefix.hit_rate
                         ? ShareText(is.prefix.hit_rate) + " of prompt tokens hit the prefix cache."
                         : "The prefix hit rate is unknown.";
  if (is.logged_hit_rate) text += " The log itself shows " + ShareText(is.logged_hit_rate) + ".";
  if (is.cure) {
    const auto cause = std::ranges::find(kMissCauseNames, is.cure->cause) - kMissCauseNames.begin();
    absl::StrAppendFormat(&text, " %s missed because %s: %s.", ShareText(is.cure->miss_rate),
                          kMissParts.at(cause).help, is.cure->advice);
  }
  return text;
}

// What no setting can cure, and a change to the prompts would. Empty if that is little.
std::string PrefixBreakSentence(const Trace& trace) {
  constexpr double kLeastShare = 0.01;
  const std::vector<BreakLoss> losses = LossesByBreak(trace.log);
  if (losses.empty()) return "";
  double prompts = 0;
  for (const Request& request : trace.requests) prompts += request.prompt;
  const double share = static_cast<double>(losses[0].tokens) / prompts;
  if (share < kLeastShare) return "";
  return absl::StrFormat("Prompts break a prefix, which costs %s of their tokens: %s.",
                         ShareText(share), losses[0].place->where);
}

void AddHolderFindings(const RunResult& run, const HoldersSummary& holders, Facts& facts) {
  if (!holders.bursts.empty()) {
    const PreemptionBurst& worst =
        *std::ranges::max_element(holders.bursts, {}, &PreemptionBurst::preemptions);
    facts.push_back(
        {"Worst burst", absl::StrFormat("%s %s: %s", FormatCount(worst.preemptions, "preemption"),
                                        BurstText(run, worst), HoldersText(worst.holders))});
  }
  facts.push_back({"At the peak", HoldersText(holders.at_peak),
                   /*is_detail=*/!run.metrics.settings.IsGiven(kSetting.holders)});
}

std::string PreemptionFinding(const RunResult& run, const FirstPreemption& first) {
  const RunSummary& is = run.metrics;
  return absl::StrFormat(
      "%s (%s), first at %s; %s computed again", FormatCount(is.preemptions.total, "time"),
      FormatCount(is.preemptions.requests, "request"), TimeText(*run.trace, first.time),
      FormatCount(is.recomputed_tokens, "token"));
}

std::string LoadFinding(const RunSummary& is) {
  return absl::StrFormat(
      "%.1f running (peak %s), %.1f waiting (peak %s); %.2f requests/s, %s output tokens/s",
      is.concurrency.mean, FormatCount(is.concurrency.peak), is.queue.mean,
      FormatCount(is.queue.peak), is.throughput.requests_per_s.value_or(0),
      FormatCount(std::llround(is.throughput.output_tokens_per_s.value_or(0))));
}

std::string PoolsFinding(const RunSummary& is) {
  std::string text = is.binding_pool ? "the " + *is.binding_pool + " pool binds" : "none ran out";
  for (const char* lead = "; allocated at the peak:"; const auto& [name, pool] : *is.pools) {
    absl::StrAppendFormat(&text, "%s %s %s", lead, name,
                          pool.slots ? ShareText(static_cast<double>(pool.allocated_slots.peak) /
                                                 static_cast<double>(*pool.slots))
                                     : FormatCount(pool.allocated_slots.peak, "slot"));
    lead = ",";
  }
  return text;
}

std::string OffloadFinding(const OffloadSummary& offload) {
  return absl::StrFormat(
      "%s hit; %s of %s held at the peak; %s stored and %s loaded; loading took %s and saved %s of "
      "prefill",
      FormatCount(offload.hit_tokens, "token"), FormatBytes(offload.resident_bytes.peak),
      FormatBytes(offload.capacity_bytes), FormatBytes(offload.stored_bytes),
      FormatBytes(offload.loaded_bytes), MillisecondsText(offload.load_ms),
      MillisecondsText(offload.prefill_saved_ms));
}

std::string RanksText(const RunResult& run) {
  const std::size_t ranks = run.metrics.replicas.size();
  if (run.config.replicas == 1 && !run.config.prefill)
    return absl::StrFormat("%d data-parallel ranks, behind the engine's own balancer", ranks);
  return absl::StrFormat("%d behind %s", ranks, run.config.router);
}

std::string FleetFinding(const RunResult& run) {
  const RunSummary& is = run.metrics;
  const std::size_t busiest = BusiestReplica(run);
  return absl::StrFormat(
      "%s; the busiest is %s, with %.2f times the mean work and a peak of %s; %s "
      "duplicated",
      RanksText(run), ReplicaName(run, busiest), is.fleet.imbalance.computed_tokens,
      FormatBytes(is.replicas[busiest].ledger.peak[kAllocated]),
      FormatBytes(is.fleet.duplicated_bytes));
}

// Either side can run out while the other has room, which their sum does not show.
std::string SideFinding(const EngineMetrics& side) {
  const auto& [mean, peak] = side.kv_cache_usage;
  const std::string usage = peak ? absl::StrFormat(", %s of its pools, and %s at the peak",
                                                   ShareText(mean), ShareText(peak))
                                 : "";
  return absl::StrFormat("holds %s on average%s; %.1f waiting",
                         FormatBytes(side.ledger.mean[kAllocated]), usage, side.queue.mean);
}

void AddDisaggregationFindings(const RunResult& run, const TransferSummary& transfers,
                               Facts& facts) {
  if (!run.metrics.prefill || !run.metrics.decode) return;
  facts.push_back({"Prefill", SideFinding(*run.metrics.prefill)});
  facts.push_back({"Decode", SideFinding(*run.metrics.decode)});
  constexpr double kNotableShare = 0.02;
  const auto idle = static_cast<double>(transfers.idle_held_bytes);
  facts.push_back(
      {"Transfers",
       absl::StrFormat("%s for %s, each in %s on average. Beside the ledger, they hold a mean of "
                       "%s on engines that run no step",
                       FormatBytes(transfers.bytes), FormatCount(transfers.total, "prompt"),
                       MillisecondsText(transfers.mean_ms), FormatBytes(idle)),
       /*is_detail=*/idle <= kNotableShare * run.metrics.ledger.mean[kAllocated]});
}

std::string TraceFact(const RunResult& run) {
  const Trace& trace = *run.trace;
  const RunSummary& is = run.metrics;
  std::string text =
      trace.files.size() == 1 ? trace.files[0].substr(trace.files[0].rfind('/') + 1) + ": " : "";
  text += FormatCount(is.requests.total, "request");
  if (trace.skipped > 0) text += " (" + FormatCount(trace.skipped, "row") + " skipped)";
  if (trace.log.date) text += " from " + DateText(*trace.log.date, trace.log.utc_offset);
  text += ", served in " + FormatDuration(is.simulated_ns);
  if (run.config.warmup > 0) {
    absl::StrAppendFormat(&text, "; means, peaks, rates and latencies leave out the first %s",
                          FormatDuration(run.config.warmup));
  }
  if (is.prefix.hit_rate && is.resolution_tokens > is.pool.block_size) {
    text += "; shows no sharing finer than " + FormatCount(*is.resolution_tokens, "token");
  }
  return text;
}

std::string SchedulerFact(const RunResult& run) {
  const SchedulerConfig& scheduler = run.config.scheduler;
  return absl::StrFormat(
      "%s admission, %s; %s of up to %s and %s; length limit %s", scheduler.admission,
      scheduler.queue_order, FormatCount(run.metrics.steps, "step"),
      FormatCount(scheduler.max_num_batched_tokens, "token"),
      FormatCount(scheduler.max_num_seqs, "sequence"), FormatCount(scheduler.max_model_len));
}

}  // namespace

std::vector<std::string> RunAnswer(const RunResult& run) {
  std::vector<std::string> lines = {PayloadSentence(run.metrics.ledger), PeakSentence(run),
                                    HitSentence(run), PrefixBreakSentence(*run.trace)};
  std::erase(lines, "");
  return lines;
}

Facts RunFindings(const RunResult& run) {
  const RunSummary& is = run.metrics;
  Facts facts;
  if (is.prefix.miss_rates) facts.push_back({"Misses", MissesText(*is.prefix.miss_rates)});
  if (is.first_preemption) {
    facts.push_back({"Preempted", PreemptionFinding(run, *is.first_preemption)});
  }
  if (is.holders) AddHolderFindings(run, *is.holders, facts);
  if (is.pools && is.pools->size() > 1) {
    facts.push_back({"Pools", PoolsFinding(is), /*is_detail=*/!is.binding_pool});
  }
  facts.push_back({"Load", LoadFinding(is)});
  if (is.offload.capacity_bytes > 0) facts.push_back({"CPU offload", OffloadFinding(is.offload)});
  if (is.transfers) AddDisaggregationFindings(run, *is.transfers, facts);
  if (!is.replicas.empty()) {
    facts.push_back({"Replicas", FleetFinding(run), /*is_detail=*/is.transfers.has_value()});
  }
  if (is.slo.attainment) {
    facts.push_back(
        {"SLO", absl::StrFormat("%s of requests within %s; goodput %.2f requests/s",
                                ShareText(is.slo.attainment), is.settings.Get(kSetting.slo),
                                is.throughput.goodput_per_s.value_or(0))});
  }
  return facts;
}

Fact LatencyInBrief(const RunSummary& run) {
  const auto text = [](const LatencySummary& ms) {
    return absl::StrFormat("%s (p99 %s)", MillisecondsText(ms.p50), MillisecondsText(ms.p99));
  };
  return {"Latency p50", absl::StrFormat("TTFT %s, TPOT %s, E2E %s", text(run.latency.ttft_ms),
                                         text(run.latency.tpot_ms), text(run.latency.e2e_ms))};
}

Facts SetupInBrief(const RunResult& run) {
  const RunSummary& is = run.metrics;
  return {{"Trace", TraceFact(run)},
          {"Deployment", absl::StrFormat("%s, %s, block size %d, on %s", is.model.name, is.engine,
                                         is.pool.block_size, GpusText(is))},
          {"Step time", is.clock.description}};
}

Facts RunSetup(const RunResult& run) {
  Facts facts = DeploymentFacts({&run.metrics});
  facts.insert(facts.begin(), {"Trace", TraceFact(run)});
  if (run.metrics.prefill) facts.push_back({"Prefill pool", run.metrics.prefill->pool.description});
  facts.push_back({"Scheduler", SchedulerFact(run)});
  return facts;
}

}  // namespace kvsim::internal
