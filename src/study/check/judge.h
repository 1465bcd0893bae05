// One scenario's verdict, from the summaries of its runs.
#pragma once

#include <map>
#include <span>
#include <string>

#include "kvsim/check.h"

namespace kvsim::internal {

// `message`, after the scenario's place and name.
std::string About(const Scenario& scenario, const std::string& message);

// In all of these `runs` are the exact run and then its repeats. They throw Error if a run failed,
// or if a metric is unknown or null.

// An entry of the scenario's `checks`. `repeat` is the first run that fails, if one does.
Json JudgeCondition(const Condition& condition, std::span<const JobResult> runs);

// The entries for the scenario's tolerances. Also throws Error if `stored` lacks a value.
Json JudgeDrift(const Scenario& scenario, const std::map<std::string, double>& stored,
                std::span<const JobResult> runs);

// The values to store. Warns of each tolerance that chance alone could exceed.
std::map<std::string, double> MeasureBaseline(const Scenario& scenario,
                                              std::span<const JobResult> runs, Json& warnings);

}  // namespace kvsim::internal
