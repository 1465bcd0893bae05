// Sharing from a log's cached_tokens, for the prompts that no ids or text cover.
#pragma once

#include "kvsim/trace.h"
#include "trace/assemble/turns.h"

namespace kvsim::internal {

// Each such request shares exactly its cached tokens with one earlier request, if one is long
// enough. The log does not say with which, so it is the first of these that fits:
//
//   1. the turn before it, if the count reaches its end or is above any first turn's;
//   2. for a request of no session, the latest request that ends where the count does;
//   3. a prefix that is common to all.
//
// So a count that stops early in every turn, as at a timestamp, gives a session no advantage.
// Returns whether the log has a count for any such request.
bool ShareLoggedHits(Trace& trace, const Turns& turns, bool reuse_outputs);

}  // namespace kvsim::internal
