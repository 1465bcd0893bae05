// The times that a real engine took.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "kvsim/trace.h"
#include "kvsim/units.h"

namespace kvsim::internal {

// One request's, in nanoseconds from its arrival. At least one is known, and each is above 0.
struct Measured {
  RequestId request = 0;
  std::optional<double> ttft;
  std::optional<double> latency;
};

// The rows of a CSV file that have all three times. `requests` is the trace's length. Throws Error.
std::vector<Measured> ReadMeasured(const std::string& path, std::size_t requests);

// Those that the trace's own log tells. Throws Error if it tells none.
std::vector<Measured> LoggedTimes(const Trace& trace);

}  // namespace kvsim::internal
