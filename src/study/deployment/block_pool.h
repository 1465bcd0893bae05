// vLLM's one pool of blocks, the length limit that goes with it, and its checks at start-up.
#pragma once

#include <optional>

#include "kvsim/settings.h"
#include "study/deployment/deployment.h"

namespace kvsim::internal {

// Sets the blocks and the limits. Where vLLM would not start, a pasted server's settings are
// refused with its reason; otherwise a default that does start is chosen, and a warning names the
// flag.
void SizeBlockPool(Settings& settings, Deployment& deployment, Tokens longest);

// Refuses or warns of a --max-model-len that is past the model's own limit.
void CheckModelLimit(const Settings& settings, Deployment& deployment);

// The length limit where neither the model nor the pool has one.
Tokens LengthFor(Tokens longest);

// For so many blocks, vLLM logs so many tokens.
struct LoggedShare {
  Blocks blocks = 1;
  Tokens tokens = 1;
};
// A block of each group, in the releases that count so. Later ones count whole requests.
std::optional<LoggedShare> LoggedShareOf(const Deployment& deployment);

}  // namespace kvsim::internal
