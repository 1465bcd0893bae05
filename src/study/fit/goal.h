// What a run must meet for `fit`, and what to say when it does not.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "kvsim/fit.h"
#include "study/batch/runs.h"
#include "study/fit/target.h"

namespace kvsim::internal {

// How one run stands to the goal.
struct Assessment {
  bool passed() const { return failure.empty(); }

  std::vector<std::optional<double>> metrics;  // one for each condition
  std::string failure;                         // the first reason that it does not pass
  std::string advice;                          // what would help, if the sought setting cannot
  // It fails only a floor on throughput while the load is sought. A lower load must fail that too,
  // so this is no sign of danger.
  bool lacks_load = false;
};

class Goal {
 public:
  // Throws Error.
  Goal(Sought sought, const FitQuery& query);

  const std::vector<Condition>& conditions() const { return conditions_; }

  // Throws Error for an unknown metric.
  Assessment Assess(const Attempt& attempt) const;

  // Why no value can pass, if `run` turns requests away for a cause that the sought setting leaves
  // as it is. Otherwise empty.
  std::string WhyHopeless(const RunSummary& run) const;

 private:
  std::string WhyTurnedAway(const RunSummary& run) const;

  Sought sought_;
  std::vector<Condition> conditions_;
  std::vector<Status> forbidden_;
};

}  // namespace kvsim::internal
