#include <algorithm>
#include <cmath>
#include <vector>

#include "absl/strings/str_format.h"
#include "base/fail.h"
#include "base/random.h"
#include "kvsim/trace_shape.h"
#include "trace/arrivals.h"
#include "trace/chains.h"
#include "trace/generate/draws.h"

namespace kvsim {

using namespace internal;

namespace {

Nanos ShapedTime(double nanos, const char* flag) {
  if (!(nanos <= static_cast<double>(kMaxTime))) {
    Fail("%s stretches the trace past 73 years; raise it", flag);
  }
  return std::llrint(nanos);
}

Trace CutToRange(const Trace& trace, Nanos start, Nanos end) {
  if (!trace.has_times) Fail("--start and --end need times, and the trace has none");
  std::vector<RequestId> chosen;
  Nanos last = 0;
  for (RequestId id = 0; id < std::ssize(trace.requests); ++id) {
    const Nanos arrival = trace.requests[id].arrival;
    if (start <= arrival && arrival < end) chosen.push_back(id);
    last = std::max(last, arrival);
  }
  if (chosen.empty()) {
    Fail("no request arrives from --start to --end; the trace runs from 0 to %g s",
         static_cast<double>(last) / kSecond);
  }
  return SubTrace(trace, chosen);
}

// Lays a new root over the first `tokens` tokens of every prompt.
void SharePrefix(Trace& trace, std::int32_t tokens) {
  for (Chain& chain : trace.chains) chain = {chain.parent + 1, std::max(chain.start, tokens)};
  trace.chains.insert(trace.chains.begin(), Chain{});
  for (Request& request : trace.requests) {
    ++request.chain;
    request.chain_tokens = std::max(request.chain_tokens, std::min(tokens, request.prompt));
  }
  SimplifyChains(trace);
  trace.knows_sharing = true;
  trace.assumptions.push_back(absl::StrFormat("all prompts open with the same %d tokens", tokens));
}

void ForgetTick(Trace& trace) {
  if (trace.tick) std::erase(trace.warnings, CoarseTickWarning(*trace.tick));
  trace.tick.reset();
}

void SpreadArrivals(Trace& trace) {
  const Nanos tick = trace.tick ? *trace.tick : TickStep(trace).value_or(0);
  const std::vector<RequestId> order = ArrivalOrder(trace);
  const auto arrival_of = [&trace](RequestId id) { return trace.requests[id].arrival; };
  for (auto first = order.begin(); first != order.end();) {
    const Nanos time = arrival_of(*first);
    const auto end =
        std::find_if(first, order.end(), [&](auto id) { return arrival_of(id) > time; });
    const Nanos width = std::min(tick, (end == order.end() ? kMaxTime : arrival_of(*end)) - time);
    const Nanos gap = width / (end - first);
    for (Nanos arrival = time; first != end; ++first, arrival += gap) {
      trace.requests[*first].arrival = arrival;
    }
  }
  ForgetTick(trace);
}

void DrawPoissonArrivals(Trace& trace, double rate, Random& random) {
  double nanos = 0;
  for (const RequestId id : ArrivalOrder(trace)) {
    trace.requests[id].arrival = ShapedTime(nanos, "--request-rate");
    nanos += DrawExponential(random) / rate * kSecond;
  }
  trace.has_times = true;
  trace.log.date.reset();
  ForgetTick(trace);
}

void ScaleRate(Trace& trace, double scale) {
  const auto shrink = [scale](Nanos& time) {
    time = ShapedTime(static_cast<double>(time) / scale, "--rate-scale");
  };
  for (Request& request : trace.requests) shrink(request.arrival);
  for (Dependency& dependency : trace.dependencies) shrink(dependency.delay);
  trace.log.date.reset();
}

void JitterArrivals(Trace& trace, Nanos jitter, Random& random) {
  for (Request& request : trace.requests) {
    request.arrival = std::min(request.arrival + random.Between(0, jitter - 1), kMaxTime);
  }
  StartAtZero(trace);
}

}  // namespace

std::shared_ptr<const Trace> ShapeTrace(std::shared_ptr<const Trace> trace,
                                        const ShapeOptions& options) {
  if (options == ShapeOptions{.seed = options.seed}) return trace;
  if (!(options.rate_scale > 0)) Fail("--rate-scale must be above 0");
  if (!(options.request_rate.value_or(1) > 0)) Fail("--request-rate must be above 0");

  const bool cut = options.start > 0 || options.end;
  Trace shaped = cut ? CutToRange(*trace, options.start, options.end.value_or(kNever)) : *trace;
  if (options.shared_prefix_tokens > 0) {
    SharePrefix(shaped,
                static_cast<std::int32_t>(std::min(options.shared_prefix_tokens, kMaxTokens)));
  }
  Random random(options.seed);
  if (options.spread_arrivals) SpreadArrivals(shaped);
  if (options.request_rate) DrawPoissonArrivals(shaped, *options.request_rate, random);
  if (options.rate_scale != 1) ScaleRate(shaped, options.rate_scale);
  if (options.jitter > 0) JitterArrivals(shaped, std::min(options.jitter, kMaxTime), random);
  return std::make_shared<const Trace>(std::move(shaped));
}

}  // namespace kvsim
