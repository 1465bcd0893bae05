#include "trace/arrivals.h"

#include <algorithm>
#include <numeric>

#include "absl/strings/str_format.h"

namespace kvsim::internal {
namespace {

// Calls `see` with the time between each two neighbouring arrivals that differ.
template <typename See>
void ForEachGap(const Trace& trace, const See& see) {
  Nanos last = 0;
  const auto step_to = [&](Nanos arrival) {
    if (arrival > last) see(arrival - last);
    last = arrival;
  };
  if (std::ranges::is_sorted(trace.requests, {}, &Request::arrival)) {
    std::ranges::for_each(trace.requests, step_to, &Request::arrival);
    return;
  }
  std::vector<Nanos> arrivals(trace.requests.size());
  std::ranges::transform(trace.requests, arrivals.begin(), &Request::arrival);
  std::ranges::sort(arrivals);
  std::ranges::for_each(arrivals, step_to);
}

}  // namespace

std::vector<RequestId> ArrivalOrder(const Trace& trace) {
  std::vector<RequestId> order(trace.requests.size());
  std::iota(order.begin(), order.end(), 0);
  if (!std::ranges::is_sorted(trace.requests, {}, &Request::arrival)) {
    std::ranges::stable_sort(order, {}, [&](RequestId id) { return trace.requests[id].arrival; });
  }
  return order;
}

void StartAtZero(Trace& trace) {
  const Nanos first = std::ranges::min(trace.requests, {}, &Request::arrival).arrival;
  for (Request& request : trace.requests) request.arrival -= first;
  if (trace.log.date) *trace.log.date += first;
}

std::optional<Nanos> TickStep(const Trace& trace) {
  std::vector<Nanos> gaps;
  ForEachGap(trace, [&gaps](Nanos gap) { gaps.push_back(gap); });
  if (gaps.empty()) return std::nullopt;
  // A low quantile passes over idle ticks, and over the few times that are written a little off.
  const auto low = gaps.begin() + std::ssize(gaps) / 4;
  std::ranges::nth_element(gaps, low);
  return *low;
}

std::optional<Nanos> CoarseTick(const Trace& trace) {
  constexpr Nanos kFinest = 100 * kMillisecond;
  constexpr std::int64_t kFewestTicks = 5;
  std::int64_t ticks = 1;
  ForEachGap(trace, [&ticks](Nanos /*gap*/) { ++ticks; });
  // A later turn that takes its session's time is not sent then, so it bunches nothing.
  const std::int64_t timed = std::ssize(trace.requests) - std::ssize(trace.dependencies);
  if (ticks < kFewestTicks || 2 * timed < 3 * ticks) return std::nullopt;
  const std::optional<Nanos> step = TickStep(trace);
  return step >= kFinest ? step : std::nullopt;
}

std::string CoarseTickWarning(Nanos tick) {
  return absl::StrFormat(
      "timestamps fall on ticks of %.3g s, which bunches arrivals and inflates queueing; "
      "--spread-arrivals spreads each tick's requests over it",
      static_cast<double>(tick) / kSecond);
}

}  // namespace kvsim::internal
