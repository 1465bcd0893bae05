// New traces from old: another load, or a part. All are pure functions.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>

#include "kvsim/trace.h"
#include "kvsim/units.h"

namespace kvsim {

// Applied in this order.
struct ShapeOptions {
  // Keeps the requests that arrive in [start, end), on the trace's own clock.
  Nanos start = 0;
  std::optional<Nanos> end;
  // In their place, where the trace has dates: "2026-03-14 14:05", or a time of day.
  std::string start_date;
  std::string end_date;
  Tokens shared_prefix_tokens = 0;  // every prompt opens with the same tokens
  // Spreads the requests of each clock tick evenly over it; by default, if Trace::tick is set.
  std::optional<bool> spread_arrivals;
  std::optional<double> request_rate;  // Poisson arrivals per second, in the trace's order
  double rate_scale = 1;               // divides arrival times, and the delays between turns
  Nanos jitter = 0;                    // delays each arrival by a random time below this
  std::uint64_t seed = 0;

  bool operator==(const ShapeOptions&) const = default;
};

// Returns `trace` itself if the options ask for nothing. Throws Error.
std::shared_ptr<const Trace> ShapeTrace(std::shared_ptr<const Trace> trace,
                                        const ShapeOptions& options);

// The chosen requests, sharing what they shared, with the earliest moved to time 0. One that waited
// for a request that is left out waits for the last that that one waited for. A request chosen
// again is another sample of its prompt.
// REQUIRES: `requests` is sorted and not empty.
Trace SubTrace(const Trace& trace, std::span<const RequestId> requests);

}  // namespace kvsim
