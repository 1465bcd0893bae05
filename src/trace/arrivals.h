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

// The step of the trace's clock, if it is plainly so coarse that it bunches arrivals: there are
// many ticks, evenly spaced, and their counts vary. A few bursts, or equal ones, are deliberate.
std::optional<Nanos> CoarseTick(const Trace& trace);
std::string SpreadingNote(Nanos tick);

}  // namespace kvsim::internal
