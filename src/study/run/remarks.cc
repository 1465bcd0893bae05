#include "study/run/remarks.h"

#include <algorithm>
#include <map>

#include "absl/strings/str_format.h"
#include "base/quantity.h"
#include "settings/rows.h"
#include "study/metric/turning_away.h"

namespace kvsim::internal {
namespace {

std::string CauseOf(const EngineConfig& config, Status status, Reason reason) {
  const std::string limit = FormatCount(config.scheduler.max_model_len);
  switch (reason) {
    case Reason::kMaxModelLen:
      return absl::StrFormat(
          "%s the length limit of %s tokens (--max-model-len)",
          status == Status::kRejected ? "the prompt reaches" : "prompt and output exceed", limit);
    case Reason::kPool:
      return "too long for the pool to hold, even alone" +
             (config.scheduler.admission == "vllm"
                  ? ""
                  : ", with what " + config.scheduler.admission + " reserves");
    case Reason::kMaxTokens:
      return "the output exceeds the client's cap (--max-tokens)";
    case Reason::kTimeout:
      return absl::StrFormat("no last token within %s (--request-timeout)",
                             ExactDuration(config.clients.timeout.value_or(0)));
    default:
      if (config.sglang.max_queued_requests && config.scheduler.admission == "sglang") {
        return "the queue was full (--max-queued-requests)";
      }
      return absl::StrFormat("turned away by the admission policy %s", config.scheduler.admission);
  }
}

const char* WhatIsShort(const RunResult& run, const RunStats& stats) {
  if (!run.config.prefill) return "--replicas";
  // Prompts that wait to be pulled can fill the prefill side, whose own queue then grows.
  const MeanLedger& prefill = run.replay.sides.front().usage.mean;
  const bool is_held_up = prefill[kPhysicalReserved] > prefill[kAllocated] / 2;
  return stats.decode_queue_growing || is_held_up ? "--replicas or --kv-transfer-bandwidth"
                                                  : "--prefill-replicas";
}

}  // namespace

std::vector<std::string> AlertsOf(const RunResult& run, const RunStats& stats) {
  std::vector<std::string> alerts;
  const RequestTotals& all = stats.total.all;
  for (const Status status : kWaysToTurnAway) {
    for (const Reason reason : {Reason::kMaxModelLen, Reason::kPool, Reason::kMaxTokens,
                                Reason::kPolicy, Reason::kTimeout}) {
      if (all.Count(status, reason) == 0) continue;
      // The two sides of a disaggregated deployment have limits and policies of their own.
      const std::int64_t handed_on =
          stats.by_side.empty() ? 0 : stats.by_side.back().all.Count(status, reason);
      std::map<std::string, std::int64_t> counts;
      counts[CauseOf(run.config.SideOf(0), status, reason)] = all.Count(status, reason) - handed_on;
      counts[CauseOf(run.config, status, reason)] += handed_on;
      for (const auto& [cause, count] : counts) {
        if (count == 0) continue;
        alerts.push_back(absl::StrFormat("%s of %s %s: %s", FormatCount(count),
                                         FormatCount(all.requests, "request"), WayText(status),
                                         cause));
      }
    }
  }
  if (stats.queue_growing) {
    alerts.push_back(absl::StrFormat(
        "the queue keeps growing, so latency measures the trace's length, not the system; lower "
        "the load with --rate-scale, or add %s",
        WhatIsShort(run, stats)));
  }
  if (!run.trace->knows_sharing && run.config.SideOf(0).cache.prefix_caching) {
    alerts.emplace_back(
        "assumes no reuse: the trace does not show which prompts share a prefix, so the hit rate "
        "is unknown; --shared-prefix-tokens states a common one");
  }
  return alerts;
}

std::vector<std::string> FleetWarnings(const RunResult& run) {
  const auto has_session = [](const Request& request) { return request.session != kNoSession; };
  const auto routes_sessions = [](const EngineConfig& side) {
    return side.replicas > 1 && side.router == "session";
  };
  if (!(routes_sessions(run.config) || routes_sessions(run.config.SideOf(0))) ||
      std::ranges::any_of(run.trace->requests, has_session)) {
    return {};
  }
  return {"the trace names no sessions, so --router session acts as least-loaded"};
}

std::vector<std::string> LoraWarnings(const RunResult& run, const Settings& settings) {
  const std::int64_t slots = settings.Get(kSetting.max_loras);
  if (!settings.Get(kSetting.enable_lora) || std::ssize(run.trace->models) <= slots) return {};
  return {absl::StrFormat(
      "the trace names %d models for %s; a real request waits while other adapters hold them all, "
      "and here none does",
      run.trace->models.size(), FormatCount(slots, "LoRA slot"))};
}

std::vector<std::string> PolicyAssumptions(const RunResult& run, const EngineConfig& config,
                                           const AdmissionEntry& admission) {
  std::vector<std::string> notes;
  const ClientConfig& clients = run.config.clients;
  const bool reads_cap = admission.reads_cap || config.scheduler.queue_order == "lof";
  if (reads_cap && std::ranges::count(run.trace->requests, 0, &Request::max_tokens) > 0) {
    notes.push_back(absl::StrFormat(
        "the policy reads the clients' output caps; where the trace has none, the cap is %s",
        clients.exact_max_tokens ? "the true length, which no real server knows"
        : clients.max_tokens     ? FormatCount(*clients.max_tokens, "token")
                                 : "all that the length limit leaves (see --max-tokens)"));
  }
  if (admission.oracle) {
    notes.push_back(absl::StrFormat(
        "%s is an oracle: it sees true output lengths, as no real server can", admission.name));
  }
  if (config.cache.eviction == "belady") {
    notes.emplace_back("belady eviction knows the trace's future, as no real server can");
  }
  const auto is_full = [](const GroupKind& kind) { return kind.retention == Retention::kFull; };
  if (admission.full_attention_rules && !std::ranges::all_of(config.cache.paging.kinds, is_full)) {
    notes.push_back(
        absl::StrFormat("the rules of %s are written for full attention; counting demand by this "
                        "layout's own rule is an extension",
                        admission.name));
  }
  if (clients.ignore_arrival_times && run.trace->has_times) {
    notes.push_back(
        absl::StrFormat("closed loop of %s: the trace's times give only the order of sending",
                        FormatCount(*clients.max_concurrency, "client")));
  }
  return notes;
}

}  // namespace kvsim::internal
