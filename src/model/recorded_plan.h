// The "plan" of a layout file: the groups that a real engine made.
#pragma once

#include "kvsim/json.h"
#include "kvsim/layout.h"
#include "model/fields.h"

namespace kvsim::internal {

// Throws Error.
RecordedPlan ReadRecordedPlan(const Fields& fields);

Json RecordedPlanToJson(const RecordedPlan& plan);

}  // namespace kvsim::internal
