// Hit rate against cache size, with no clock: what `kvsim curve` does.
#pragma once

#include <optional>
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

// docs/studies.md describes the members. Bytes are absent without a model, and hits if the trace
// does not show sharing.
struct CurvePoint {
  std::string eviction;
  Tokens block_size = 0;
  Blocks capacity_blocks = 0;
  std::optional<double> capacity_bytes;
  std::optional<Tokens> hit_tokens;
  std::optional<double> hit_rate;
};

struct BlockSizeCurve {
  // The least cache with which LRU gets `share` of the ideal hits.
  struct Reach {
    double share = 0;
    Blocks capacity_blocks = 0;
    std::optional<double> capacity_bytes;
  };

  Tokens block_size = 0;
  std::optional<double> block_bytes;
  std::optional<Tokens> ideal_hit_tokens;
  std::optional<double> ideal_hit_rate;
  std::vector<Reach> lru_reaches;
  std::vector<CurvePoint> fine_lru;  // at enough sizes to draw a smooth line
};

struct HitCurves {
  TraceSummary trace;
  std::string deployment;  // the model, and whose bytes are counted; empty without a model
  std::vector<std::string> warnings;
  std::vector<std::string> assumptions;
  std::vector<std::string> evictions;
  std::vector<BlockSizeCurve> curves;
  std::vector<CurvePoint> points;
};

struct HitCurveResult {
  Json summary;                // `findings`, as the document that --json prints
  std::string command;         // for a shell; it repeats the study
  std::vector<Json> fine_lru;  // that of each curve, in the form of summary["points"]
  HitCurves findings;
};

// Throws Error.
HitCurveResult HitCurve(TraceSource source, const Settings& settings,
                        const HitCurveQuery& query = {}, const BatchOptions& options = {});

}  // namespace kvsim
