// Operations on a trace's prefix tree.
#pragma once

#include <cstdint>
#include <vector>

#include "kvsim/trace.h"

namespace kvsim::internal {

// The chain that holds the last of the first `tokens` tokens of the path to `chain`.
ChainId ChainHolding(const std::vector<Chain>& chains, ChainId chain, std::int32_t tokens);

// Makes `request` follow a new chain from the end of its path up to `tokens`, if it stops short.
void ExtendPath(Trace& trace, Request& request, std::int32_t tokens);

// Puts the tree in the form that is cheapest to replay, and changes nothing that any two requests
// share. Afterwards each token on a path is on another request's path too, and a path has
// O(log requests) chains. Beforehand a chain may start where its parent does, and a request may
// name a chain that it does not reach.
void SimplifyChains(Trace& trace);

}  // namespace kvsim::internal
