#include "cache/path.h"

#include <algorithm>

namespace kvsim::internal {

void Path::AssignUpTo(const Trace& trace, RequestId id, TokenCount shared) {
  const Request& request = trace.requests[id];
  legs_.clear();
  legs_.push_back({kNoChain - 1 - id, kNever});
  TokenCount end = std::min<TokenCount>(request.chain_tokens, shared);
  for (ChainId chain = request.chain; chain != kNoChain; chain = trace.chains[chain].parent) {
    if (trace.chains[chain].start >= end) continue;
    legs_.push_back({chain, end});
    end = trace.chains[chain].start;
  }
  std::ranges::reverse(legs_);
}

ChainId Path::ChainAt(TokenCount token) const {
  return std::ranges::find_if(legs_, [&](Leg leg) { return token < leg.end; })->chain;
}

bool Path::Contains(ChainId chain) const {
  return std::ranges::any_of(legs_, [&](Leg leg) { return leg.chain == chain; });
}

TokenCount Path::CommonTokens(const Path& other) const {
  TokenCount common = 0;
  for (std::size_t i = 0; common != kNever && legs_[i].chain == other.legs_[i].chain; ++i) {
    common = std::min(legs_[i].end, other.legs_[i].end);
    if (legs_[i].end != other.legs_[i].end) break;
  }
  return common;
}

}  // namespace kvsim::internal
