#pragma once

#include <string>

#include "kvsim/trace.h"

namespace kvsim::internal {

// A time of a run as its reader knows it: "14:05:12" if the log has dates, with the date if that is
// not the first arrival's; else "35.6 s".
std::string TimeText(const Trace& trace, Nanos time);

// "2026-03-14 14:05:12 +01:00", of nanoseconds since 1970.
std::string DateText(Nanos date, Nanos utc_offset);

}  // namespace kvsim::internal
