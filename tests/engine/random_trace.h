// Seeded draws for property tests, and small traces made from them.
#pragma once

#include <gtest/gtest.h>

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <initializer_list>
#include <string>
#include <vector>

#include "base/random.h"
#include "kvsim/policies.h"
#include "kvsim/trace.h"

namespace kvsim::internal {

class Dice : public Random {
 public:
  using Random::Random;

  std::int32_t Int(std::int64_t low, std::int64_t high) {
    return static_cast<std::int32_t>(Between(low, high));
  }
  template <typename Value>
  Value OneOf(std::initializer_list<Value> values) {
    return values.begin()[Between(0, std::ssize(values) - 1)];
  }
  std::string NameOf(const std::vector<std::string>& names) {
    return names[Between(0, std::ssize(names) - 1)];
  }
};

// Checks a property on `cases` seeds, and stops at the first that fails. KVSIM_CASES sets another
// number of cases, and KVSIM_SEED the first seed.
template <typename Property>
void ForSeeds(int cases, Property property) {
  const auto setting = [](const char* name, std::int64_t fallback) -> std::int64_t {
    const char* text = std::getenv(name);
    return text != nullptr ? std::stoll(text) : fallback;
  };
  const std::int64_t first = setting("KVSIM_SEED", 0);
  const std::int64_t end = first + setting("KVSIM_CASES", cases);
  for (std::int64_t seed = first; seed < end && !testing::Test::HasFailure(); ++seed) {
    SCOPED_TRACE("KVSIM_SEED=" + std::to_string(seed));
    Dice dice(seed);
    property(dice);
  }
}

// Lets `request` begin with some of the tokens of `earlier`, and then go its own way.
inline void ShareWith(const Request& earlier, Request& request, Trace& trace, Dice& dice) {
  const std::int32_t length = request.prompt + (dice.Chance(0.3) ? request.output : 0);
  const std::int32_t most = std::min(earlier.chain_tokens, length);
  const std::int32_t common = dice.Chance(0.6) ? most : dice.Int(0, most);
  ChainId chain = earlier.chain;
  while (chain != kNoChain && trace.chains[chain].start >= common) {
    chain = trace.chains[chain].parent;
  }
  request.chain = chain;
  request.chain_tokens = common;
  if (common == length || dice.Chance(0.15)) return;

  request.chain_tokens = dice.Chance(0.8) ? length : dice.Int(common + 1, length);
  const bool extends = chain != kNoChain && common == earlier.chain_tokens && dice.Chance(0.5);
  if (extends) return;
  request.chain = static_cast<ChainId>(trace.chains.size());
  trace.chains.push_back({.parent = chain, .start = common});
}

// Arrivals are unsorted, and often fall together or on the end of a step.
inline Trace RandomTrace(Dice& dice) {
  const int count = dice.Int(1, dice.OneOf({4, 12, 30}));
  const Tokens longest_prompt = dice.OneOf({6, 30, 90});
  const Tokens longest_output = dice.OneOf({3, 20, 70});
  const Nanos mean_gap = dice.OneOf({0, 1, 4, 30});
  const bool has_caps = dice.Chance(0.3);
  Trace trace = {.knows_sharing = true};
  for (int i = 0; i < count; ++i) {
    const Request earlier = i > 0 ? trace.requests[dice.Between(0, i - 1)] : Request{.prompt = 1};
    Request request = {.arrival = dice.Between(0, mean_gap * count) * 10 * kMillisecond,
                       .prompt = dice.Chance(0.2) ? earlier.prompt : dice.Int(1, longest_prompt),
                       .output = dice.Int(1, longest_output),
                       .max_tokens = has_caps ? dice.Int(0, 2 * longest_output) : 0,
                       .priority = dice.Int(-1, 1),
                       .session = dice.Int(kNoSession, 3)};
    ShareWith(dice.Chance(0.85) ? earlier : Request{}, request, trace, dice);
    trace.requests.push_back(request);
  }
  const Nanos first = std::ranges::min(trace.requests, {}, &Request::arrival).arrival;
  for (Request& request : trace.requests) request.arrival -= first;
  return trace;
}

}  // namespace kvsim::internal
