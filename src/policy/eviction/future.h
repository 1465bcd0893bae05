#pragma once

#include <cstdint>
#include <vector>

#include "kvsim/trace.h"

namespace kvsim::internal {

// Which prompts of a trace will use which tokens. A request's turn is its place in arrival order.
class Future {
 public:
  struct Use {
    std::int64_t turn = kNever;
    Tokens sooner_reach = 0;  // how far along the chain the requests before that turn get
  };

  explicit Future(const Trace& trace) : trace_(trace) {}

  // Builds the index, once. The rest may be called only after this.
  void Prepare();

  std::int64_t TurnOf(RequestId request) const { return turns_[request]; }
  // The first prompt after turn `after` that follows `chain` for `tokens` tokens.
  Use NextUse(ChainId chain, Tokens tokens, std::int64_t after) const;

 private:
  static constexpr std::int32_t kNoVisit = -1;

  struct Visit {
    std::int32_t turn;
    std::int32_t reach;
    std::int32_t next_farther = kNoVisit;  // the first later visit with a longer reach
    // A visit further along those links, chosen so that a search takes O(log n) steps, and how many
    // links lead there. See Myers, "An applicative random-access stack" (1983).
    std::int32_t jump = kNoVisit;
    std::int32_t jump_length = 0;
  };

  const Trace& trace_;
  std::vector<std::int32_t> turns_;
  std::vector<std::vector<Visit>> visits_;  // by chain, in turn order
};

}  // namespace kvsim::internal
