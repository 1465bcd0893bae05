// Requests, and which of their tokens are the same. Knows nothing of models or block sizes.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "kvsim/trace_log.h"
#include "kvsim/units.h"

namespace kvsim {

using ChainId = std::int32_t;
inline constexpr ChainId kNoChain = -1;
inline constexpr std::int32_t kNoSession = -1;

// An unbranched run of tokens in the trace's prefix tree. It continues the first `start` tokens of
// its parent's path, so a token is identified by (chain, position) and is never stored.
//
//   chain 0  |--------------------|          start 0
//   chain 1           |--------------|       parent 0, start 9
//
// A parent has a lower id than its children, and a lower start. A root has start 0.
struct Chain {
  ChainId parent = kNoChain;
  std::int32_t start = 0;
};

struct Request {
  Nanos arrival = 0;
  std::int32_t prompt = 0;      // 1 to kMaxTokens
  std::int32_t output = 0;      // the true length, 1 to kMaxTokens
  std::int32_t max_tokens = 0;  // the client's cap, or 0 if the trace has none
  std::int32_t priority = 0;    // lowest first
  // The first `chain_tokens` tokens follow the path that ends in `chain`; the rest are the
  // request's alone. Above `prompt` when a later turn continues from this one's output.
  // Either chain == kNoChain and chain_tokens == 0, or chain_tokens > the chain's start.
  ChainId chain = kNoChain;
  std::int32_t chain_tokens = 0;
  std::int32_t session = kNoSession;
};

// `request` is sent no earlier than its own arrival, and `delay` after `after` has ended.
struct Dependency {
  RequestId request = 0;
  RequestId after = 0;
  Nanos delay = 0;
};

struct ModelCount {
  std::string name;
  std::int64_t requests = 0;
};

enum class TraceClock : std::uint8_t {
  kLogged,  // times are as the source wrote them, which may be coarse
  kExact,   // they are spread already, or are not to be
  kPaced,   // they are a chosen rate, which closed-loop clients keep to as well
};

// What tells which requests share tokens, from the strongest evidence to the weakest.
enum class SharingSource : std::uint8_t { kIds, kText, kCachedTokens, kSessions };

// Immutable once made, so threads can share one.
struct Trace {
  std::vector<Request> requests;  // in row order, not time order; the earliest arrives at 0
  std::vector<Chain> chains;
  std::vector<Dependency> dependencies;  // without cycles
  TraceLog log;

  std::vector<std::string> files;
  std::string format;
  std::optional<Tokens> block_size;  // the tokens that one hash id stands for
  bool has_times = true;
  TraceClock clock = TraceClock::kLogged;
  bool knows_sharing = false;  // if not, the hit rate is unknown rather than 0
  SharingSource sharing_source = SharingSource::kIds;
  std::int64_t skipped = 0;        // failed, empty and bad rows
  std::optional<Nanos> tick;       // the step of the source's clock, if it is coarse
  std::vector<ModelCount> models;  // that the rows name, in order of appearance

  std::vector<std::string> assumptions;  // how the file was read; always shown
  std::vector<std::string> warnings;
};

}  // namespace kvsim
