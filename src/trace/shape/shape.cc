#include "trace/shape/shape.h"

#include <algorithm>
#include <cmath>
#include <utility>
#include <vector>

#include "absl/strings/str_format.h"
#include "base/fail.h"
#include "base/random.h"
#include "kvsim/trace_shape.h"
#include "trace/arrivals.h"
#include "trace/chains.h"
#include "trace/generate/draws.h"
#include "trace/shape/time_range.h"

namespace kvsim {

using namespace internal;

namespace {

Nanos ShapedTime(double nanos, const char* flag) {
  if (!(nanos <= static_cast<double>(kMaxTime))) {
    Fail("%s stretches the trace past 73 years; raise it", flag);
  }
  return std::llrint(nanos);
}

// Lays a new root, one for each cache salt, over the first `tokens` tokens of every prompt.
void SharePrefix(Trace& trace, std::int32_t tokens) {
  const auto root_of = [&trace](RequestId id) { return trace.log.salts[id].value_or(-1) + 1; };
  ChainId roots = 1;
  std::vector<ChainId> new_roots(trace.chains.size());  // by chain
  for (RequestId id = 0; id < std::ssize(trace.requests); ++id) {
    roots = std::max(roots, root_of(id) + 1);
    if (trace.requests[id].chain != kNoChain) new_roots[trace.requests[id].chain] = root_of(id);
  }
  for (auto id = static_cast<ChainId>(trace.chains.size()); id-- > 0;) {
    Chain& chain = trace.chains[id];
    if (chain.parent != kNoChain) new_roots[chain.parent] = new_roots[id];
    chain = {chain.parent == kNoChain ? new_roots[id] : chain.parent + roots,
             std::max(chain.start, tokens)};
  }
  trace.chains.insert(trace.chains.begin(), roots, Chain{});
  for (RequestId id = 0; id < std::ssize(trace.requests); ++id) {
    Request& request = trace.requests[id];
    request.chain = request.chain == kNoChain ? root_of(id) : request.chain + roots;
    request.chain_tokens = std::max(request.chain_tokens, std::min(tokens, request.prompt));
  }
  SimplifyChains(trace);
  trace.knows_sharing = true;
  trace.assumptions.push_back(absl::StrFormat("all prompts open with the same %d tokens", tokens));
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
  trace.clock = TraceClock::kExact;
  if (trace.tick) trace.assumptions.push_back(SpreadingNote(tick));
}

void DrawPoissonArrivals(Trace& trace, double rate, Random& random) {
  double nanos = 0;
  for (const RequestId id : ArrivalOrder(trace)) {
    trace.requests[id].arrival = ShapedTime(nanos, "--request-rate");
    nanos += DrawExponential(random) / rate * kSecond;
  }
  trace.has_times = true;
  trace.log.date.reset();
  trace.clock = TraceClock::kPaced;
  trace.tick.reset();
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

bool Spreads(const Trace& trace, const ShapeOptions& options) {
  return options.spread_arrivals.value_or(trace.tick.has_value()) &&
         trace.clock == TraceClock::kLogged;
}

bool Cuts(const ShapeOptions& options) {
  return options.start > 0 || options.end || !options.start_date.empty() ||
         !options.end_date.empty();
}

void CheckRates(const ShapeOptions& options) {
  if (!(options.rate_scale > 0)) Fail("--rate-scale must be above 0");
  if (!(options.request_rate.value_or(1) > 0)) Fail("--request-rate must be above 0");
}

// All that follows the cut.
Trace WithLoad(Trace trace, const ShapeOptions& options, bool spread) {
  if (options.shared_prefix_tokens > 0) {
    SharePrefix(trace,
                static_cast<std::int32_t>(std::min(options.shared_prefix_tokens, kMaxTokens)));
  }
  Random random(options.seed);
  if (spread && !options.request_rate) SpreadArrivals(trace);
  if (options.request_rate) DrawPoissonArrivals(trace, *options.request_rate, random);
  if (options.rate_scale != 1) ScaleRate(trace, options.rate_scale);
  if (options.jitter > 0) JitterArrivals(trace, std::min(options.jitter, kMaxTime), random);
  return trace;
}

}  // namespace

Trace internal::ShapeOwnTrace(Trace trace, const ShapeOptions& options) {
  CheckRates(options);
  const bool spread = Spreads(trace, options);
  if (Cuts(options)) trace = CutToRange(trace, options);
  return WithLoad(std::move(trace), options, spread);
}

std::shared_ptr<const Trace> ShapeTrace(std::shared_ptr<const Trace> trace,
                                        const ShapeOptions& options) {
  const bool spread = Spreads(*trace, options);
  const ShapeOptions nothing{.spread_arrivals = options.spread_arrivals, .seed = options.seed};
  if (!spread && options == nothing) return trace;
  CheckRates(options);
  return std::make_shared<const Trace>(
      WithLoad(Cuts(options) ? CutToRange(*trace, options) : Trace(*trace), options, spread));
}

}  // namespace kvsim
