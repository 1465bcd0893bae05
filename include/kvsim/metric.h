// Reading a result by path, such as "latency.ttft_ms.p99" or "replicas[0].steps".
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "kvsim/json.h"

namespace kvsim {

// The number, truth value or null at `path`. An index may also be written "replicas.0.steps".
// All that would lie within a null is null.
// Throws Error, suggesting the nearest, if there is no such metric.
const Json& MetricAt(const Json& summary, std::string_view path);

// The path of every metric, in the summary's order. Its `settings` are not metrics.
std::vector<std::string> MetricPaths(const Json& summary);

}  // namespace kvsim
