// One scenario's verdict, from the summaries of its runs.
#pragma once

#include <map>
#include <span>
#include <string>
#include <vector>

#include "kvsim/check.h"
#include "study/batch/runs.h"

namespace kvsim::internal {

// `message`, after the scenario's place and name.
std::string About(const Scenario& scenario, const std::string& message);

// In all of these `runs` are the exact run and then its repeats. They throw Error if a run failed,
// or if a metric is unknown or null.

Judgement JudgeCondition(const Condition& condition, std::span<const Attempt> runs);

// One for each of the scenario's tolerances. Also throws Error if `stored` lacks a value.
std::vector<Judgement> JudgeDrift(const Scenario& scenario,
                                  const std::map<std::string, double>& stored,
                                  std::span<const Attempt> runs);

// The values to store. Warns of each tolerance that chance alone could exceed.
std::map<std::string, double> MeasureBaseline(const Scenario& scenario,
                                              std::span<const Attempt> runs,
                                              std::vector<std::string>& warnings);

}  // namespace kvsim::internal
