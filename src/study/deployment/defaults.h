// The defaults that depend on other settings. A value comes from the first that has one: the user,
// the admission policy, the profile of the engine's release, the table.
#pragma once

#include <optional>
#include <string_view>

#include "kvsim/paging.h"
#include "kvsim/policies.h"
#include "kvsim/settings.h"
#include "kvsim/units.h"
#include "policy/profile/profile.h"

namespace kvsim::internal {

// What --engine and --engine-version name. Throws Error.
EngineRelease ReleaseOf(const Settings& settings);

// Call first. `gpu` is a name from --gpu, or empty. Returns the admission policy.
AdmissionEntry SetEngineDefaults(Settings& settings, std::string_view gpu,
                                 std::optional<Bytes> gpu_memory, const Policies& policies = {});

// The token budget under a length limit: the user's, or the default as vLLM adjusts it.
Tokens BatchedTokensFor(const Settings& settings, Tokens max_model_len);

// What bounds one request under that limit.
HoldingLimits LimitsAt(const Settings& settings, Tokens max_model_len);

// Call once the length limit is known: sets that budget, and keeps the default number of sequences
// within it.
void SetBatchDefaults(Settings& settings, Tokens max_model_len);

}  // namespace kvsim::internal
