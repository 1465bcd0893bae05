// How much of a trace's prompts a cache could hit.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "kvsim/trace.h"

namespace kvsim::internal {

// As results and converted traces spell it.
constexpr std::string_view SharingName(SharingSource source) {
  constexpr auto kNames =
      std::to_array<std::string_view>({"ids", "text", "cached_tokens", "sessions"});
  return kNames[static_cast<std::size_t>(source)];
}

// The prompt tokens, in whole blocks, that were in the whole blocks of an earlier prompt.
Tokens IdealHitTokens(const Trace& trace, Tokens block_size);

// The prompt tokens under hash ids that an earlier prompt had, where the id names a full block in
// one of the two. Without a block size, each token is a block.
Tokens RepeatedBlockTokens(const Trace& trace);

// A ceiling for any cache, block size and order: all the prompt tokens, less one copy of each
// distinct token that no request generates.
Tokens MostHitTokens(const Trace& trace);

struct BreakLoss {
  const BreakPlace* place = nullptr;
  Tokens tokens = 0;
  std::int64_t requests = 0;
};

// What each place where prompts break a prefix costs, worst first.
std::vector<BreakLoss> LossesByBreak(const TraceLog& log);

// The share of prompt tokens that the log says were cached, over the requests for which it says.
std::optional<double> LoggedHitRate(const Trace& trace);

}  // namespace kvsim::internal
