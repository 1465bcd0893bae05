#pragma once

#include <span>
#include <vector>

#include "base/count.h"
#include "cache/extent.h"
#include "kvsim/trace.h"

namespace kvsim::internal {

// Chains that the trace does not list: the tokens that belong to one request alone.
constexpr bool IsPrivate(ChainId chain) { return chain < kNoChain; }

// The chains that one request's tokens lie on, first to last. A block takes its hash from the
// chain of its last token.
class Path {
 public:
  struct Leg {
    ChainId chain;
    TokenCount end;
  };

  // Without `reuse_outputs`, generated tokens are private even if a later turn repeats them.
  void Assign(const Trace& trace, RequestId id, bool reuse_outputs) {
    AssignUpTo(trace, id, reuse_outputs ? kNever : trace.requests[id].prompt);
  }
  // The tokens past the first `shared` are private.
  void AssignUpTo(const Trace& trace, RequestId id, TokenCount shared);

  // The last leg is the private one, and has no end.
  std::span<const Leg> legs() const { return legs_; }
  TokenCount shared_tokens() const {
    return legs_.size() > 1 ? legs_[legs_.size() - 2].end : TokenCount();
  }
  ChainId ChainAt(TokenCount token) const;
  bool Contains(ChainId chain) const;
  // How many leading tokens the two have in common.
  TokenCount CommonTokens(const Path& other) const;

  // Calls visit(chain, positions) for each chain that gives hashes to some of `range`, in order.
  // With a `lookahead`, a block's hash also covers that many tokens after it.
  template <typename Visit>
  void ForEachChain(Range range, TokenCount block_size, TokenCount lookahead, Visit visit) const {
    for (const Leg& leg : legs_) {
      if (range.empty()) return;
      const TokenCount reach = leg.end - lookahead;
      if (reach < (range.begin + 1) * block_size) continue;
      const Position end = reach >= range.end * block_size ? range.end : reach / block_size;
      visit(leg.chain, Range{range.begin, end});
      range.begin = end;
    }
  }
  template <typename Visit>
  void ForEachChain(Range range, TokenCount block_size, Visit visit) const {
    ForEachChain(range, block_size, 0, visit);
  }

 private:
  std::vector<Leg> legs_;
};

}  // namespace kvsim::internal
