#pragma once

#include "kvsim/step_time.h"
#include "model/step_time/constants.h"
#include "model/step_time/work.h"

namespace kvsim::internal {

// The time of `work` on its GPU, term by term as docs/step-time.md lists them.
StepTime Roofline(const Work& work, const Constants& constants);

}  // namespace kvsim::internal
