// The naive model spells out every token of a trace.
#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <numeric>
#include <utility>
#include <vector>

#include "kvsim/trace.h"

namespace kvsim::internal::naive {

// Stands for a sequence of tokens: equal sequences, and only those, have equal numbers.
using Prefix = std::int64_t;

class Text {
 public:
  Text(const Trace& trace, bool reuse_outputs) : trace_(trace), order_(trace.requests.size()) {
    std::map<std::pair<Prefix, std::int64_t>, Prefix> numbers;
    for (const Request& request : trace.requests) {
      const std::int64_t own_token = -1 - std::ssize(prefixes_);
      std::vector<Prefix>& prefixes = prefixes_.emplace_back(1, 0);
      for (Tokens at = 0; at < request.prompt + request.output; ++at) {
        ChainId chain = request.chain;
        while (chain != kNoChain && trace.chains[chain].start > at) {
          chain = trace.chains[chain].parent;
        }
        const bool is_shared = at < request.chain_tokens && (reuse_outputs || at < request.prompt);
        const std::pair key(prefixes.back(), is_shared ? chain : own_token);
        prefixes.push_back(numbers.try_emplace(key, numbers.size() + 1).first->second);
      }
    }
    std::iota(order_.begin(), order_.end(), 0);
    std::ranges::stable_sort(order_, {}, [&](RequestId id) { return trace.requests[id].arrival; });
  }

  // The first `tokens` tokens of a request's prompt and output.
  Prefix PrefixOf(RequestId id, Tokens tokens) const { return prefixes_[id].at(tokens); }

  // By arrival, then by row. A request's place in it is its turn.
  const std::vector<RequestId>& order() const { return order_; }
  std::int64_t TurnOf(RequestId id) const { return std::ranges::find(order_, id) - order_.begin(); }

  // The first turn after `after` whose prompt begins with `prefix`, which is `tokens` long.
  std::int64_t NextUse(Prefix prefix, Tokens tokens, std::int64_t after) const {
    for (std::int64_t turn = after + 1; turn < std::ssize(order_); ++turn) {
      const RequestId id = order_[turn];
      if (trace_.requests[id].prompt >= tokens && PrefixOf(id, tokens) == prefix) return turn;
    }
    return kNever;
  }

 private:
  const Trace& trace_;
  std::vector<std::vector<Prefix>> prefixes_;
  std::vector<RequestId> order_;
};

}  // namespace kvsim::internal::naive
