#include "trace/arrivals.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "absl/strings/str_format.h"

namespace kvsim::internal {
namespace {

// Calls `see` for each distinct arrival, with the time since the one before and its requests.
template <typename See>
void ForEachTick(const Trace& trace, const See& see) {
  Nanos before = 0;
  Nanos tick = 0;
  std::int64_t requests = 0;
  const auto step_to = [&](Nanos arrival) {
    if (arrival > tick) {
      see(tick - before, std::exchange(requests, 0));
      before = std::exchange(tick, arrival);
    }
    ++requests;
  };
  if (std::ranges::is_sorted(trace.requests, {}, &Request::arrival)) {
    std::ranges::for_each(trace.requests, step_to, &Request::arrival);
  } else {
    std::vector<Nanos> arrivals(trace.requests.size());
    std::ranges::transform(trace.requests, arrivals.begin(), &Request::arrival);
    std::ranges::sort(arrivals);
    std::ranges::for_each(arrivals, step_to);
  }
  see(tick - before, requests);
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
  ForEachTick(trace, [&gaps](Nanos gap, std::int64_t /*requests*/) {
    if (gap > 0) gaps.push_back(gap);
  });
  if (gaps.empty()) return std::nullopt;
  // A low quantile passes over idle ticks, and over the few times that are written a little off.
  const auto low = gaps.begin() + std::ssize(gaps) / 4;
  std::ranges::nth_element(gaps, low);
  return *low;
}

std::optional<Nanos> CoarseTick(const Trace& trace) {
  constexpr Nanos kFinest = 100 * kMillisecond;
  constexpr std::int64_t kFewestTicks = 20;
  std::int64_t ticks = 0;
  std::int64_t changes = 0;  // of the count, from one tick to the next
  std::int64_t last = 0;
  ForEachTick(trace, [&](Nanos /*gap*/, std::int64_t requests) {
    ++ticks;
    if (std::exchange(last, requests) != requests) ++changes;
  });
  // A later turn that takes its session's time is not sent then, so it bunches nothing.
  const std::int64_t timed = std::ssize(trace.requests) - std::ssize(trace.dependencies);
  if (ticks < kFewestTicks || 5 * timed < 6 * ticks || 5 * changes < ticks) return std::nullopt;
  const Nanos step = TickStep(trace).value_or(0);
  if (step < kFinest) return std::nullopt;
  std::int64_t on_grid = 0;
  ForEachTick(trace, [&](Nanos gap, std::int64_t /*requests*/) {
    if ((gap + step / 20) % step <= step / 10) ++on_grid;
  });
  return 5 * on_grid >= 4 * ticks ? std::optional(step) : std::nullopt;
}

std::string SpreadingNote(Nanos tick) {
  return absl::StrFormat(
      "times fall on ticks of %.3g s, so each tick's requests are spread evenly over it (see "
      "--no-spread-arrivals)",
      static_cast<double>(tick) / kSecond);
}

}  // namespace kvsim::internal
