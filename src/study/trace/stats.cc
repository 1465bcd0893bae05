#include "study/trace/stats.h"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <vector>

#include "base/huge_pages.h"
#include "kvsim/version.h"
#include "study/metric/or_null.h"
#include "study/run/distribution.h"
#include "trace/arrivals.h"
#include "trace/reuse.h"

namespace kvsim::internal {
namespace {

Json FiguresOf(std::vector<double> values) {
  Json figures;
  for (const auto& [name, value] : DistributionOf(values).value_or(Distribution()).Named()) {
    figures[name] = value;
  }
  return figures;
}

Json LengthsOf(const Trace& trace, std::int32_t Request::* length) {
  std::vector<double> lengths;
  ReserveLarge(lengths, trace.requests.size());
  for (const Request& request : trace.requests) lengths.push_back(request.*length);
  return FiguresOf(std::move(lengths));
}

// Requests a second in each window, empty ones included. A window is a second, or as many whole
// ticks or minutes as keep it meaningful.
Json RatesOf(const Trace& trace, Nanos span) {
  if (span == 0) return nullptr;
  constexpr std::int64_t kMostWindows = 1'000'000;
  const Nanos minute = 60 * kSecond;
  Nanos window = span >= 30 * minute ? minute : std::max(kSecond, trace.tick.value_or(0));
  window = RoundUp(std::max(window, span / kMostWindows), window);
  std::vector<double> counts(span / window + 1);
  for (const Request& request : trace.requests) ++counts[request.arrival / window];
  if (counts.size() > 1) counts.pop_back();  // it is not a whole window
  const double seconds = static_cast<double>(std::min(window, span)) / kSecond;
  for (double& count : counts) count /= seconds;
  Json rates = FiguresOf(std::move(counts));
  rates["mean"] = static_cast<double>(trace.requests.size()) * kSecond / static_cast<double>(span);
  rates["window_s"] = seconds;
  return rates;
}

Json TenantCount(const Trace& trace) {
  if (trace.log.tenants.empty()) return nullptr;
  std::vector<bool> present(trace.log.tenant_names.size());
  for (RequestId id = 0; id < std::ssize(trace.requests); ++id) {
    if (const std::optional<TenantId> tenant = trace.log.tenants[id]) present[*tenant] = true;
  }
  return std::count(present.begin(), present.end(), true);
}

// Worst first. Null if the trace has no text to look in.
Json BreaksOf(const Trace& trace, Tokens prompt_tokens) {
  const TraceLog& log = trace.log;
  if (!log.has_text) return nullptr;
  Json breaks = Json::array();
  for (const auto& [place, tokens, requests] : LossesByBreak(log)) {
    breaks.push_back(
        {{"where", place->where},
         {"lost_tokens", tokens},
         {"lost_fraction", static_cast<double>(tokens) / static_cast<double>(prompt_tokens)},
         {"requests", requests}});
    if (!place->example.empty()) breaks.back()["example"] = place->example;
  }
  return breaks;
}

Json SecondsOrNull(std::optional<Nanos> time) {
  return time ? Json(static_cast<double>(*time) / kSecond) : Json();
}

}  // namespace

TraceSummary TraceOrigin(const Trace& trace) {
  return {.files = trace.files, .format = trace.format, .skipped = trace.skipped};
}

Json DescribeTrace(const Trace& trace, const Settings& settings, Commands command) {
  Tokens input = 0;
  Tokens output = 0;
  Request most;  // the largest value of each field
  for (const Request& request : trace.requests) {
    input += request.prompt;
    output += request.output;
    most.prompt = std::max(most.prompt, request.prompt);
    most.arrival = std::max(most.arrival, request.arrival);
    most.session = std::max(most.session, request.session);
  }
  const auto share = [input](Tokens tokens) {
    return static_cast<double>(tokens) / static_cast<double>(input);
  };
  Json hits;
  Json hit_rate;
  if (trace.block_size) {
    const Tokens tokens = RepeatedBlockTokens(trace);
    hits = tokens;
    hit_rate = share(tokens);
  }
  const bool is_inferred = trace.knows_sharing && !trace.block_size;
  std::vector<std::string> assumptions = trace.assumptions;
  if (trace.tick && trace.clock == TraceClock::kLogged) {
    assumptions.push_back("in a replay: " + SpreadingNote(*trace.tick));
  }
  Json models = Json::array();
  for (const auto& [name, requests] : trace.models) {
    models.push_back({{"name", name}, {"requests", requests}});
  }
  return {{"version", Version()},
          {"warnings", trace.warnings},
          {"assumptions", std::move(assumptions)},
          {"files", trace.files},
          {"format", trace.format},
          {"requests", trace.requests.size()},
          {"skipped", trace.skipped},
          {"sessions", most.session == kNoSession ? Json() : Json(most.session + 1)},
          {"models", std::move(models)},
          {"tenants", TenantCount(trace)},
          {"input_tokens", input},
          {"output_tokens", output},
          {"max_input", most.prompt},
          {"span_s", SecondsOrNull(trace.has_times ? std::optional(most.arrival) : std::nullopt)},
          {"tick_s", SecondsOrNull(trace.tick)},
          {"trace_block_size", ValueOrNull(trace.block_size)},
          {"ideal_hit_tokens", std::move(hits)},
          {"ideal_hit_rate", std::move(hit_rate)},
          {"inferred_hit_tokens", is_inferred ? Json(RepeatedBlockTokens(trace)) : Json()},
          {"max_hit_rate", trace.knows_sharing ? Json(share(MostHitTokens(trace))) : Json()},
          {"logged_hit_rate", ValueOrNull(LoggedHitRate(trace))},
          {"sharing", trace.knows_sharing ? Json(SharingName(trace.sharing_source)) : Json()},
          {"prefix_breaks", BreaksOf(trace, input)},
          {"input_length", LengthsOf(trace, &Request::prompt)},
          {"output_length", LengthsOf(trace, &Request::output)},
          {"requests_per_s", RatesOf(trace, trace.has_times ? most.arrival : 0)},
          {"settings", settings.ToJson(command)}};
}

}  // namespace kvsim::internal
