#pragma once

#include <algorithm>
#include <cstdint>

#include "base/count.h"
#include "cache/path.h"
#include "kvsim/trace.h"

namespace kvsim::internal {

// With a position, stands for a token and all the tokens before it.
using TokenKey = std::int64_t;

// A request's tokens as SGLang's tree meets them. They follow its Path, with two exceptions. Its
// last output token is the end-of-sequence token, which no prompt repeats. And a request that the
// scheduler has refused runs with one placeholder token in place of its prompt.
class TokenPath {
 public:
  // Tokens from `begin` on that have one key.
  struct Run {
    TokenKey key;
    TokenCount begin;
  };

  void Assign(const Trace& trace, RequestId id, bool reuse_outputs, bool is_refused = false) {
    path_.Assign(trace, id, reuse_outputs);
    id_ = id;
    is_refused_ = is_refused;
    end_of_sequence_ = trace.requests[id].prompt + trace.requests[id].output - 1;
  }

  const Path& path() const { return path_; }
  RequestId id() const { return id_; }
  bool is_refused() const { return is_refused_; }

  static Run RunOn(const Path& path, TokenCount token) {
    const Path::Leg* leg = path.legs().data();
    TokenCount begin = 0;
    while (token >= leg->end) begin = (leg++)->end;
    return {KeyOf(leg->chain, kOrdinary), begin};
  }
  Run RunAt(TokenCount token) const {
    if (is_refused_) [[unlikely]] {
      return {KeyOf(token == 0 ? kNoChain : path_.ChainAt(token), kRefused), token};
    }
    if (token < end_of_sequence_) return RunOn(path_, token);
    return {KeyOf(path_.ChainAt(end_of_sequence_ - 1), kEndOfSequence), end_of_sequence_};
  }
  TokenKey KeyAt(TokenCount token) const { return RunAt(token).key; }
  static ChainId ChainOf(TokenKey key) { return static_cast<ChainId>(key >> kKindBits); }

  // REQUIRES: the two begin alike, and differ before either ends.
  TokenCount CommonTokens(const TokenPath& other) const {
    if (is_refused_) return 1;
    return std::min(
        {TokenCount(path_.CommonTokens(other.path_)), end_of_sequence_, other.end_of_sequence_});
  }
  // The same, for the tokens of a prompt.
  TokenCount CommonTokens(const Path& prompt) const {
    return std::min(TokenCount(path_.CommonTokens(prompt)), end_of_sequence_);
  }

 private:
  enum Kind : std::uint8_t { kOrdinary, kEndOfSequence, kRefused };
  static constexpr int kKindBits = 2;

  static TokenKey KeyOf(ChainId chain, Kind kind) { return TokenKey{chain} << kKindBits | kind; }

  Path path_;
  RequestId id_ = 0;
  bool is_refused_ = false;
  TokenCount end_of_sequence_;
};

}  // namespace kvsim::internal
