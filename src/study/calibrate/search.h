#pragma once

#include <functional>
#include <span>

#include "kvsim/replay.h"
#include "kvsim/trace.h"
#include "model/step_time/terms.h"
#include "study/calibrate/measured.h"

namespace kvsim::internal {

using CorrectedReplay = std::function<Replay(const Correction&)>;

// The correction under which replays of `trace` agree best with `measured`, which is in order of
// arrival. Parts that the measurements do not tell apart keep their proportions.
Correction FitCorrection(std::span<const Measured> measured, const Trace& trace,
                         const CorrectedReplay& replay);

}  // namespace kvsim::internal
