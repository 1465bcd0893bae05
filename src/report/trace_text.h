#pragma once

#include <string>

#include "kvsim/json.h"

namespace kvsim {

// What DescribeTrace found, for a person.
std::string TraceText(const Json& stats);

}  // namespace kvsim
