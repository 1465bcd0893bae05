// What a study needs to know of a job's model without a replay.
#pragma once

#include <string>

#include "kvsim/batch.h"
#include "study/deployment/deployment.h"

namespace kvsim::internal {

// As PageModel. Throws Error.
Deployment PagedModelOf(Job job, const Policies& policies);

// Why the engine's attention back end would refuse the job's block size. Empty if it would not, or
// if the job cannot start anyway.
std::string BlockSizeRefusal(const Job& job, const Policies& policies);

}  // namespace kvsim::internal
