#pragma once

#include <vector>

#include "kvsim/hit_curve.h"

namespace kvsim::internal {

Json ToJson(const std::vector<CurvePoint>& points);

// The document that `kvsim curve --json` prints.
Json CurveJson(const HitCurves& found, Json settings);

}  // namespace kvsim::internal
