#pragma once

#include <string>

#include "kvsim/trace.h"

namespace kvsim::internal {

// A time of a run as its reader knows it: "14:05:12" if the log has dates, with the date if that is
// not the first arrival's; else "35.6 s".
std::string TimeText(const Trace& trace, Nanos time);

// "2026-03-14 14:05:12 +01:00", of the first arrival. Empty if the log has no dates.
std::string StartDateText(const Trace& trace);

}  // namespace kvsim::internal
