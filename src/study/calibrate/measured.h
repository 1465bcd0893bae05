#pragma once

#include <string>
#include <vector>

#include "kvsim/units.h"

namespace kvsim::internal {

// One request's times on a real engine, in nanoseconds.
struct Measured {
  RequestId request = 0;
  double arrival = 0;
  double first_token = 0;
  double finish = 0;
};

// The rows that have all three times. `requests` is the trace's length. Throws Error.
std::vector<Measured> ReadMeasured(const std::string& path, std::size_t requests);

}  // namespace kvsim::internal
