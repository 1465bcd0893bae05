// What a comparison of block sizes needs so that its rows are comparable, and are what they say.
#pragma once

#include <optional>
#include <vector>

#include "kvsim/compare.h"

namespace kvsim::internal {

// Gives `sweep` an axis of those from 16 to 256 that the back end takes for `job`. A size that the
// user gave comes first, as the one that the others are held against.
void AddUsualBlockSizes(Job job, const Policies& policies, Sweep& sweep);

// A pool in blocks means blocks of the first row's size. Rows with other blocks get the same bytes.
// Returns that size if any row was changed.
std::optional<Tokens> HoldPoolBytes(std::vector<Job>& jobs, const Policies& policies);

// A model or a back end may force a larger block than was asked for. This names each row by the
// size that it used, and keeps one of those that are then the same.
void NameByBlockSizeUsed(std::vector<ComparedRun>& runs, std::vector<Job>& jobs);

}  // namespace kvsim::internal
