// Which row of a comparison to take, and why.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "kvsim/compare.h"

namespace kvsim::internal {

struct VerdictOptions {
  // What the varied settings would be if they were left alone, which decides a tie.
  std::vector<Varied> unchanged;
  // Whether memory may decide, where it changes nothing that clients feel.
  bool weighs_memory = true;
  // If given, only the runs on that many GPUs contend.
  std::optional<std::int64_t> gpus;
};

// `runs` have their marks and spreads.
ComparisonVerdict VerdictOn(std::span<const ComparedRun> runs, const VerdictOptions& options = {});

// Where the runs differ in their GPUs: the recommendation at each count that several have.
std::vector<std::string> VerdictsByGpus(std::span<const ComparedRun> runs, VerdictOptions options);

}  // namespace kvsim::internal
