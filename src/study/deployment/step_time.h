// What --step-time means for a deployment.
#pragma once

#include "kvsim/run_summary.h"
#include "kvsim/settings.h"
#include "kvsim/step_time.h"
#include "model/step_time/work.h"
#include "study/deployment/deployment.h"

namespace kvsim::internal {

// What the roofline is made from. With no --gpu, it assumes an H100.
Work WorkOf(const Deployment& deployment, const Settings& settings);

// Throws Error.
StepTime StepTimeOf(const Deployment& deployment, const Settings& settings);

ClockSummary DescribeStepTime(const Deployment& deployment, const Settings& settings);

}  // namespace kvsim::internal
