#include "study/fit/goal.h"

#include <algorithm>
#include <array>

#include "absl/strings/str_format.h"
#include "base/fail.h"
#include "base/quantity.h"
#include "base/text.h"
#include "study/metric/metric_text.h"
#include "study/metric/summary_json.h"
#include "study/metric/turning_away.h"

namespace kvsim::internal {
namespace {

// The requests of a run that ended in one way for one reason.
struct TurnedAwayFor {
  Status way;
  Reason reason;
  std::int64_t count;
};

std::array<TurnedAwayFor, 7> TurnedAwayByReason(const RunSummary& run) {
  const auto& requests = run.requests;
  return {{{Status::kRejected, Reason::kMaxModelLen, requests.rejected_by.max_model_len},
           {Status::kRejected, Reason::kPool, requests.rejected_by.pool},
           {Status::kRejected, Reason::kPolicy, requests.rejected_by.policy},
           {Status::kTruncated, Reason::kMaxModelLen, requests.truncated_by.max_model_len},
           {Status::kTruncated, Reason::kPool, requests.truncated_by.pool},
           {Status::kTruncated, Reason::kMaxTokens, requests.truncated_by.max_tokens},
           {Status::kTimedOut, Reason::kTimeout, requests.timed_out}}};
}

std::string TurnedAwayForText(const TurnedAwayFor& some, const RunSummary& run) {
  const std::string count = FormatCount(some.count, "request");
  const std::string limit = FormatCount(run.pool.max_model_len, "token");
  switch (some.reason) {
    case Reason::kMaxModelLen:
      return absl::StrFormat("%s %s at the length limit of %s (--max-model-len)", count,
                             Name(some.way), limit);
    case Reason::kPool:
      return absl::StrFormat("%s %s for want of room, at a length limit of %s", count,
                             Name(some.way), limit);
    case Reason::kMaxTokens:
      return count + " truncated at the client's cap (--max-tokens)";
    case Reason::kPolicy:
      return count + " rejected by the admission policy";
    default:
      return count + " timed out (--request-timeout)";
  }
}

// With its unit, and with enough digits to tell it from the bound.
std::string MissText(const Condition& condition, std::optional<double> value) {
  const std::string& metric = condition.metric;
  if (!value) return metric + " is null";
  std::string text = MetricText(metric, value);
  if (*value != condition.bound && text == MetricText(metric, condition.bound)) {
    text = IsShare(metric) ? PreciseText(100 * *value) + "%"
                           : PreciseText(*value) + (IsInMilliseconds(metric) ? " ms"
                                                    : IsInBytes(metric)      ? " B"
                                                                             : "");
  }
  return metric + " is " + text;
}

bool IsThroughputFloor(const Condition& condition) {
  return Contains(condition.metric, "throughput.") && !condition.Accepts(0);
}

std::string AdviceOn(const Condition& missed, const RunSummary& run) {
  const bool is_latency = Contains(missed.metric, "latency.") || Contains(missed.metric, "slo.");
  const bool queues = run.latency.queue_ms.p99 > run.latency.ttft_ms.p99.value_or(0) / 4;
  if (!is_latency) return "";
  if (run.prefill) {
    return "What binds is the other side's replicas, --kv-transfer-bandwidth or step time";
  }
  return queues ? "Requests still queue there, so the engine's speed or its batch limits bind"
                : "Requests hardly queue there, so step time binds: try a faster GPU or more "
                  "tensor parallelism";
}

}  // namespace

Goal::Goal(Sought sought, const FitQuery& query) : sought_(sought) {
  if (query.require.empty()) {
    Fail("fit needs a condition, as in --require 'preemptions.total == 0'");
  }
  for (const std::string& text : query.require) conditions_.push_back(Condition::Parse(text));
  std::vector<Status> allowed(query.allow.size());
  std::ranges::transform(query.allow, allowed.begin(), WayToTurnAway);
  forbidden_ = ForbiddenWays(allowed, conditions_);
}

// Whatever is allowed, a pool is not found by making it too small for the requests.
std::string Goal::WhyTurnedAway(const RunSummary& run) const {
  for (const TurnedAwayFor& some : TurnedAwayByReason(run)) {
    const bool is_forbidden = std::ranges::count(forbidden_, some.way) > 0 ||
                              (sought_ == Sought::kPool && some.reason == Reason::kPool);
    if (some.count > 0 && is_forbidden) return TurnedAwayForText(some, run);
  }
  return "";
}

std::string Goal::WhyHopeless(const RunSummary& run) const {
  std::string causes;
  std::string ways;
  for (const TurnedAwayFor& some : TurnedAwayByReason(run)) {
    const bool may_change = some.reason == Reason::kPolicy || some.reason == Reason::kTimeout ||
                            (some.reason == Reason::kPool && sought_ == Sought::kPool);
    if (some.count == 0 || may_change || std::ranges::count(forbidden_, some.way) == 0) continue;
    causes += (causes.empty() ? "" : ", and ") + TurnedAwayForText(some, run);
    if (!Contains(ways, Name(some.way)))
      ways.append(ways.empty() ? "" : ",").append(Name(some.way));
  }
  if (causes.empty()) return "";
  return absl::StrFormat("At any value: %s. Raise that limit, or accept it with --allow %s", causes,
                         ways);
}

Assessment Goal::Assess(const Attempt& attempt) const {
  if (!attempt.run) {
    return {.metrics = std::vector<std::optional<double>>(conditions_.size()),
            .failure = attempt.error};
  }
  Assessment found{.failure = WhyTurnedAway(*attempt.run)};
  for (const Condition& condition : conditions_) {
    const std::optional<double> value = NumberAt(*attempt.run, condition.metric);
    found.metrics.push_back(value);
    if ((value && condition.Accepts(*value)) || (!found.passed() && !found.lacks_load)) continue;
    found.failure = MissText(condition, value);
    found.advice = AdviceOn(condition, *attempt.run);
    found.lacks_load =
        sought_ == Sought::kLoad && IsThroughputFloor(condition) && !attempt.run->queue_growing;
  }
  return found;
}

}  // namespace kvsim::internal
