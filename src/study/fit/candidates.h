// The deployments that `fit` chooses among: starting them, searching each, and ranking them.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "kvsim/fit.h"
#include "kvsim/step_time.h"
#include "study/fit/goal.h"
#include "study/fit/price.h"
#include "study/fit/value_search.h"

namespace kvsim::internal {

struct Contestant {
  FitCandidate row;  // what the result says of it
  // The rest is set if it starts.
  FitTarget target;
  RunSummary pilot;   // a first run, at the dial's start
  FactorRange range;  // of real step times, over the predicted one
  bool is_hopeless = false;
  std::optional<ValueSearch> search;
  std::string past_the_gpu;
};

// One for each combination of the sweep, each after its pilot run. Throws Error if none starts.
std::vector<Contestant> StartContestants(TraceSource& trace, const Sweep& sweep,
                                         const FitQuery& query, const Goal& goal,
                                         const BatchOptions& options);

// Finds each one's answer, for steps at the slow end of its range or else as predicted. Returns
// whether any has one.
bool SearchContestants(std::vector<Contestant>& all, const Goal& goal, int repeats,
                       bool at_slow_end, const BatchOptions& options);

// Fills in the rows, and puts the cheapest first.
void RankContestants(std::vector<Contestant>& all, const PriceList& prices,
                     const Policies& policies);

}  // namespace kvsim::internal
