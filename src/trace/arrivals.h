// What a trace's arrival times say.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "kvsim/trace.h"

namespace kvsim::internal {

// All requests, by arrival and then by row.
std::vector<RequestId> ArrivalOrder(const Trace& trace);

// Moves all arrivals by the same amount, so that the earliest is at 0.
void StartAtZero(Trace& trace);

// The step of the clock that gave the arrivals; absent if they are all the same.
std::optional<Nanos> TickStep(const Trace& trace);

// The step of the trace's clock, if it is so coarse that arrivals are bunched.
std::optional<Nanos> CoarseTick(const Trace& trace);
std::string CoarseTickWarning(Nanos tick);

}  // namespace kvsim::internal
