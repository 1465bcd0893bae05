// Fitting the clock to a real engine's times: what `kvsim calibrate` does.
#pragma once

#include <memory>
#include <string>

#include "kvsim/json.h"
#include "kvsim/replay.h"
#include "kvsim/settings.h"
#include "kvsim/trace.h"

namespace kvsim {

// `measured` is a CSV file with the times of the trace's requests on an engine that had `settings`.
// Returns the document that --json prints, which docs/clock.md describes. Throws Error.
Json Calibrate(const std::string& measured, const std::shared_ptr<const Trace>& trace,
               const Settings& settings, const ReplayOptions& options = {});

}  // namespace kvsim
