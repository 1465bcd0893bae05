// What a reader of a comparison must know so as not to be misled.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "kvsim/compare.h"

namespace kvsim::internal {

// Gives each of `runs`, the results of `jobs`, its marks and its unseen hit rate.
void MarkRuns(std::span<const Job> jobs, const Policies& policies, std::span<ComparedRun> runs);

// Sentences on the rows as a whole. REQUIRES: MarkRuns has been called.
std::vector<std::string> CaveatsOn(std::span<const ComparedRun> runs);

// A sentence that must go with the recommendation, if that depends on sharing which `trace` does
// not show. Otherwise empty.
std::string DoubtOnSharing(const Trace& trace, const Comparison& comparison);

}  // namespace kvsim::internal
