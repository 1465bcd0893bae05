// The two sides of a disaggregated deployment. Plain settings describe the decode engines, and the
// prefill engines too unless a "prefill." setting differs.
#pragma once

#include "kvsim/settings.h"

namespace kvsim::internal {

// Whether any "prefill." setting is given.
bool HasPrefillSettings(const Settings& settings);

// The settings of the prefill engines, as plain ones. Call it before the decode side's defaults are
// worked out, or those would carry over.
Settings PrefillSide(const Settings& settings);

// Once both sides have their defaults worked out: keeps, as "prefill." defaults, whatever differs
// in `prefill`, so that the JSON of `settings` repeats the run.
void RecordPrefillSide(const Settings& prefill, Settings& settings);

// The inverse of PrefillSide, for two engines that were each described whole.
Settings JoinSides(const Settings& prefill, Settings decode);

}  // namespace kvsim::internal
