#pragma once

#include <string>

#include "kvsim/json.h"

namespace kvsim::internal {

// What DescribeTrace found, for a person.
std::string TraceText(const Json& stats);

}  // namespace kvsim::internal
