// One trace under a grid of settings: what `kvsim compare` does.
#pragma once

#include <string>
#include <vector>

#include "kvsim/batch.h"

namespace kvsim {

struct CompareResult {
  Json summary;           // the document that --json prints; docs/studies.md describes it
  std::string command;    // for a shell; it repeats the study
  std::vector<Job> rows;  // what repeats each of summary["runs"]
};

// Runs every combination of the sweep, the last axis changing fastest; with no axis, block sizes 16
// to 256. Each also gets `repeats` jittered runs; if that is 0, only the first gets a few.
// A combination that cannot start is a row with an `error`. Throws Error if none can.
CompareResult Compare(TraceSource trace, Sweep sweep, int repeats = 0,
                      const BatchOptions& options = {});

}  // namespace kvsim
