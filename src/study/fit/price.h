// What a deployment's GPUs cost.
#pragma once

#include <map>
#include <optional>
#include <string>

#include "kvsim/run_summary.h"

namespace kvsim::internal {

class PriceList {
 public:
  // For one GPU and one hour, by any spelling of the GPU's name. Throws Error.
  explicit PriceList(const std::map<std::string, double>& prices);

  // Nothing if the list is empty. Throws Error if it lacks one of the run's GPUs.
  std::optional<double> CostPerHour(const RunSummary& run) const;

 private:
  double PriceOf(const Settings& settings) const;

  std::map<std::string, double> prices_;
};

}  // namespace kvsim::internal
