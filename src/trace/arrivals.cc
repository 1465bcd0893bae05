#include "trace/arrivals.h"

#include <algorithm>
#include <numeric>

#include "absl/strings/str_format.h"

namespace kvsim {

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
}

Ticks FindTicks(const Trace& trace) {
  std::vector<Nanos> gaps;
  Nanos last = 0;
  for (const RequestId id : ArrivalOrder(trace)) {
    const Nanos arrival = trace.requests[id].arrival;
    if (arrival > last) gaps.push_back(arrival - last);
    last = arrival;
  }
  if (gaps.empty()) return {.count = 1};
  // A low quantile passes over idle ticks, and over the few times that are written a little off.
  const auto low = gaps.begin() + std::ssize(gaps) / 4;
  std::ranges::nth_element(gaps, low);
  return {.count = std::ssize(gaps) + 1, .step = *low};
}

std::optional<Nanos> CoarseTick(const Trace& trace) {
  constexpr Nanos kFinest = 100 * kMillisecond;
  constexpr std::int64_t kFewestTicks = 5;
  const Ticks ticks = FindTicks(trace);
  // A later turn that takes its session's time is not sent then, so it bunches nothing.
  const std::int64_t timed = std::ssize(trace.requests) - std::ssize(trace.dependencies);
  const bool bunched = ticks.count >= kFewestTicks && timed >= 2 * ticks.count;
  return bunched && ticks.step >= kFinest ? ticks.step : std::nullopt;
}

std::string CoarseTickWarning(Nanos tick) {
  return absl::StrFormat(
      "timestamps fall on ticks of %.3g s, which bunches arrivals and inflates queueing; "
      "--spread-arrivals spreads each tick's requests over it",
      static_cast<double>(tick) / kSecond);
}

}  // namespace kvsim
