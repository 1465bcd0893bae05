// What a reader of a comparison must know so as not to be misled.
#pragma once

#include <string>
#include <vector>

#include "kvsim/batch.h"

namespace kvsim::internal {

// Gives each of `runs`, the results of `rows`, its `marks`, short texts by kind, and its
// `unseen_hit_rate`.
void MarkRuns(Json& runs, const std::vector<Job>& rows);

// Sentences on the rows as a whole. REQUIRES: MarkRuns has been called.
std::vector<std::string> CaveatsOn(const Json& runs);

}  // namespace kvsim::internal
