// How the turns of a session depend on each other.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "kvsim/trace.h"

namespace kvsim::internal {

inline constexpr RequestId kNoRequest = -1;

struct Turns {
  std::vector<RequestId> order;     // all requests, by arrival
  std::vector<RequestId> previous;  // by request: the turn before it, which is earlier in `order`
};

// Each request follows the parent that it names in `parents`, which may be empty, or else the last
// request of its session. One that names a parent joins its session.
Turns FindTurns(Trace& trace, const std::vector<RequestId>& parents);

// Numbers the sessions from 0 by their first rows, as reading the trace again would.
void RenumberSessions(Trace& trace);

// For a trace without ids: a longer prompt is taken to open with the prompt before it and, with
// `outputs` and if there is room, with that turn's output. Returns how many turns continue so.
std::int64_t InferContinuations(Trace& trace, const Turns& turns, bool outputs);

// For a trace with ids: where a turn repeats the full blocks of the prompt before it and has room
// for that turn's output, the output is taken to come next. Returns how many outputs are reused.
// REQUIRES: the chains are as PrefixTree made them.
std::int64_t LinkOutputs(Trace& trace, const Turns& turns, Tokens block_size);

// The requests in an order in which each comes after all that it waits for. Those that wait for
// themselves, however indirectly, and those that wait for them, are left out.
std::vector<RequestId> DependencyOrder(const Trace& trace);

}  // namespace kvsim::internal
