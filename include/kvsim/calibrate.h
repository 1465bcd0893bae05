// Fitting step time to a real engine's times: what `kvsim calibrate` does.
#pragma once

#include <memory>
#include <string>

#include "kvsim/json.h"
#include "kvsim/replay.h"
#include "kvsim/settings.h"
#include "kvsim/trace.h"

namespace kvsim {

// `log` has its own times, taken on an engine that had `settings`. Returns the document that --json
// prints, which docs/step-time.md describes. Throws Error.
Json Calibrate(const std::shared_ptr<const Trace>& log, const Settings& settings,
               const ReplayOptions& options = {});

// The same, where `measured` is a CSV file with the times of the trace's requests.
Json Calibrate(const std::string& measured, const std::shared_ptr<const Trace>& trace,
               const Settings& settings, const ReplayOptions& options = {});

}  // namespace kvsim
