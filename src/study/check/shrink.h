// Writes the smallest traces that still fail, for `kvsim check --shrink`.
#pragma once

#include <set>
#include <string>

#include "base/output.h"
#include "kvsim/check.h"

namespace kvsim::internal {

class Shrinker {
 public:
  Shrinker(std::string folder, Outputs& outputs, const BatchOptions& options)
      : folder_(std::move(folder)), outputs_(outputs), options_(options) {}

  // `job` is the run of `scenario` in which `failed` does not hold.
  ShrunkTrace Shrink(const Scenario& scenario, Job job, const Condition& failed);

 private:
  // FOLDER/TITLE.jsonl, then FOLDER/TITLE-2.jsonl and so on.
  std::string NewPath(std::string title);

  std::string folder_;
  Outputs& outputs_;
  const BatchOptions& options_;
  std::set<std::string> taken_;
};

}  // namespace kvsim::internal
