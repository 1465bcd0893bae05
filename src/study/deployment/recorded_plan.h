// A plan that vLLM made holds only for the settings that it was made with.
#pragma once

#include <span>

#include "kvsim/layout.h"
#include "kvsim/settings.h"
#include "settings/setting.h"

namespace kvsim::internal {

// Those that can change a plan, besides the engine's release.
std::span<const Setting* const> SettingsOfPlan();

// Gives them the plan's values. Throws Error if the user has given others.
void FollowPlan(const RecordedPlan& plan, Settings& settings);

}  // namespace kvsim::internal
