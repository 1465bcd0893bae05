// Which row of a comparison to take, and why.
#pragma once

#include <span>
#include <vector>

#include "kvsim/compare.h"

namespace kvsim::internal {

struct VerdictOptions {
  // What the varied settings would be if they were left alone, which decides a tie.
  std::vector<Varied> unchanged;
  // Whether memory may decide, where it changes nothing that clients feel.
  bool weighs_memory = true;
};

// `runs` have their marks and spreads.
ComparisonVerdict VerdictOn(std::span<const ComparedRun> runs, const VerdictOptions& options = {});

}  // namespace kvsim::internal
