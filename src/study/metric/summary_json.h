// A run's result as JSON, and back, by the table in summary_fields.h.
#pragma once

#include <optional>
#include <string_view>

#include "kvsim/json.h"
#include "kvsim/run_summary.h"

namespace kvsim::internal {

Json ToJson(const RunSummary& summary);

// The parts that other commands' results have too.
Json ToJson(const TraceSummary& trace);
Json ToJson(const ModelSummary& model);
Json ToJson(const PoolSummary& pool);
Json ToJson(const Holders& holders);
Json ToJson(const ClockSummary& clock);

// For a result that comes from another process. Throws Error if ToJson did not write it.
RunSummary SummaryFromJson(const Json& document);

// The metric that a user names by its path, with true as 1. Throws as MetricAt does.
std::optional<double> NumberAt(const RunSummary& summary, std::string_view path);

}  // namespace kvsim::internal
