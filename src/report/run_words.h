// What a run's reports say in sentences, alike in the terminal and on the page.
#pragma once

#include <string>
#include <vector>

#include "kvsim/run.h"
#include "report/rows.h"

namespace kvsim::internal {

// The payload's share and the largest waste; then the peak; then the hits, and what would add to
// them.
std::vector<std::string> RunAnswer(const RunResult& run);

// What else happened: preemptions, load, and each feature that the run used.
Facts RunFindings(const RunResult& run);

// The trace and the scheduler's limits, around DeploymentFacts.
Facts RunSetup(const RunResult& run);

// What one screen has in place of LatencyRows and RunSetup.
Fact LatencyInBrief(const RunSummary& run);
Facts SetupInBrief(const RunResult& run);

}  // namespace kvsim::internal
