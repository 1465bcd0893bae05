// The search for one deployment's answer. It asks for runs and is given their results, so that many
// searches can share each batch of runs, on threads or on a cluster.
#pragma once

#include <compare>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "kvsim/fit.h"
#include "study/batch/runs.h"
#include "study/fit/goal.h"
#include "study/fit/search.h"
#include "study/fit/target.h"

namespace kvsim::internal {

// First it bisects with exact arrivals, to a knife-edge. Near that, results are ragged: runs pass
// and fail by chance. So it then backs away, until a value passes every jittered repeat and nothing
// safer has failed.
class ValueSearch {
 public:
  // Every step takes `slowdown` times as long as predicted. With no `repeats` it stops at the
  // knife-edge. `goal` must outlive it.
  ValueSearch(FitTarget target, const Goal& goal, double slowdown, std::optional<int> repeats);

  // The runs that it needs next; none once it is over.
  std::vector<Job> Ask();
  // The results of those, in order.
  void Take(std::span<Attempt> attempts);

  // The rest is for a search that is over. Values are in the setting's own unit.
  std::optional<double> KnifeEdge() const;
  std::optional<double> Answer() const;
  // At the answer, with exact arrivals and steps as predicted. REQUIRES: there is an answer.
  const RunSummary& run() const { return run_; }
  // The nearest value on the bold side of the answer that failed.
  std::optional<double> NextWorse() const;
  // In order of value.
  std::vector<FitProbe> Probes() const;
  // What binds. REQUIRES: there is no answer.
  std::string WhyNoAnswer(Bytes block_bytes) const;

 private:
  struct Trial {
    auto operator<=>(const Trial&) const = default;

    double point = 0;
    bool as_predicted = false;  // without the slowdown
    int repeat = 0;
  };

  std::vector<Trial> Wanted() const;
  std::optional<double> SafestFailure() const;
  std::optional<double> Proposal() const;
  std::string FailureText(const Trial& trial) const;

  FitTarget target_;
  const Goal* goal_;
  double slowdown_;
  std::optional<int> repeats_;

  Tried bisected_;
  std::optional<Edge> edge_;  // once the bisection is over
  int retreats_ = 0;
  std::vector<Trial> asked_;
  std::map<Trial, Assessment> trials_;
  RunSummary run_;  // of the latest trial as predicted
};

// Takes all of them to their end.
void RunSearches(const std::vector<ValueSearch*>& searches, const BatchOptions& options);

}  // namespace kvsim::internal
