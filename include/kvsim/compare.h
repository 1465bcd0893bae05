// One trace under a grid of settings: what `kvsim compare` does.
#pragma once

#include <vector>

#include "kvsim/batch.h"

namespace kvsim {

struct CompareQuery {
  Grid grid;        // block sizes 16 to 256 if empty
  int repeats = 0;  // jittered runs of every row; if 0, only the first row gets a few
};

struct CompareResult {
  Json summary;           // the document that --json prints; docs/studies.md describes it
  std::vector<Job> rows;  // what repeats each of summary["runs"]
};

// A combination that cannot start is a row with an `error`. Throws Error if none can.
CompareResult Compare(TraceSource trace, const Settings& settings, const CompareQuery& query = {},
                      const BatchOptions& options = {});

}  // namespace kvsim
