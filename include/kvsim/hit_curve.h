// Hit rate against cache size, with no clock: what `kvsim curve` does.
#pragma once

#include <string>
#include <vector>

#include "kvsim/batch.h"

namespace kvsim {

struct HitCurveQuery {
  std::vector<Tokens> block_sizes;  // the trace's own if empty
  std::vector<std::string> evictions = {"lru", "belady"};
  // If both are empty, sizes that span the whole curve. Bytes need a model in the settings.
  std::vector<Blocks> capacity_blocks;
  std::vector<Bytes> capacity_bytes;
};

struct HitCurveResult {
  Json summary;         // the document that --json prints; docs/studies.md describes it
  std::string command;  // for a shell; it repeats the study
  // For each of summary["curves"], LRU's points at enough sizes to draw a smooth line.
  std::vector<Json> fine_lru;
};

// Throws Error.
HitCurveResult HitCurve(TraceSource source, const Settings& settings,
                        const HitCurveQuery& query = {}, const BatchOptions& options = {});

}  // namespace kvsim
