// One replay, from settings to summary: what `kvsim run` does.
#pragma once

#include <functional>
#include <memory>
#include <nlohmann/json.hpp>
#include <string>
#include <vector>

#include "kvsim/json.h"
#include "kvsim/replay.h"
#include "kvsim/run_summary.h"
#include "kvsim/settings.h"
#include "kvsim/trace.h"

namespace kvsim {

// One of the real engine's metrics beside the run's own, in each interval of the timeline.
struct ObservedTrack {
  // NaN where there was no sample. If there is a `per`, the metric is the ratio of their sums.
  struct Side {
    std::vector<double> values;
    std::vector<double> per;
  };

  std::string name;  // in RunSummary::observed
  std::string title;
  bool is_share = false;
  bool is_count = false;  // its values are per second, and its overall figure is their total
  Side measured;
  Side simulated;  // empty if the run cannot know it
};

struct RunResult {
  Json summary;                        // `metrics`, as the document that --json prints
  std::shared_ptr<const Trace> trace;  // as replayed: after rate scaling, jitter and the like
  EngineConfig config;
  Replay replay;
  RunSummary metrics;
  std::vector<ObservedTrack> observed;  // empty without the setting "observed"
};

// Reads files, folders, or "-" for standard input, under the settings that say how to read them.
std::shared_ptr<const Trace> LoadTrace(const std::vector<std::string>& paths,
                                       const Settings& settings = {},
                                       std::function<void(double)> progress = {});

// Thread-safe. Throws Error. In an unbounded pool, on_step sees kNever free bytes.
RunResult Run(std::shared_ptr<const Trace> trace, const Settings& settings,
              const ReplayOptions& options = {});

}  // namespace kvsim
