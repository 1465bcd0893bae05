#include "trace/reuse.h"

#include <algorithm>
#include <tuple>
#include <vector>

#include "trace/arrivals.h"

namespace kvsim::internal {
namespace {

// Calls `see` with each chain of the first `tokens` tokens of a path, and where they leave it.
template <typename See>
void WalkUp(const Trace& trace, ChainId chain, Tokens tokens, const See& see) {
  for (; chain != kNoChain; chain = trace.chains[chain].parent) {
    if (tokens <= trace.chains[chain].start) continue;
    see(chain, tokens);
    tokens = trace.chains[chain].start;
  }
}

// The prefixes of some prompts.
class SeenPrefixes {
 public:
  explicit SeenPrefixes(const Trace& trace) : trace_(trace), ends_(trace.chains.size()) {}

  Tokens Match(const Request& request, Tokens tokens) const {
    Tokens seen = 0;
    WalkUp(trace_, request.chain, tokens,
           [&](ChainId chain, Tokens end) { seen = std::max(seen, std::min(ends_[chain], end)); });
    return seen;
  }
  void Add(const Request& request, Tokens tokens) {
    WalkUp(trace_, request.chain, tokens,
           [&](ChainId chain, Tokens end) { ends_[chain] = std::max(ends_[chain], end); });
  }
  Tokens end(ChainId chain) const { return ends_[chain]; }

 private:
  const Trace& trace_;
  std::vector<Tokens> ends_;  // by chain; 0 if no prompt enters it
};

}  // namespace

Tokens IdealHitTokens(const Trace& trace, Tokens block_size) {
  SeenPrefixes prompts(trace);
  Tokens hits = 0;
  for (const RequestId id : ArrivalOrder(trace)) {
    const Request& request = trace.requests[id];
    const Tokens whole = RoundDown(std::min(request.prompt, request.chain_tokens), block_size);
    hits += RoundDown(prompts.Match(request, whole), block_size);
    prompts.Add(request, whole);
  }
  return hits;
}

Tokens RepeatedBlockTokens(const Trace& trace) {
  SeenPrefixes in_full_blocks(trace);
  SeenPrefixes with_tails(trace);
  Tokens hits = 0;
  for (const RequestId id : ArrivalOrder(trace)) {
    const Request& request = trace.requests[id];
    const Tokens full = std::min<Tokens>(RoundDown(request.prompt, trace.block_size.value_or(1)),
                                         request.chain_tokens);
    // The tail of a prompt whose output is reused is shared by inference, and not by its id.
    const Tokens all = request.chain_tokens == request.prompt ? request.prompt : full;
    hits += std::max(in_full_blocks.Match(request, all), with_tails.Match(request, full));
    in_full_blocks.Add(request, full);
    with_tails.Add(request, all);
  }
  return hits;
}

Tokens MostHitTokens(const Trace& trace) {
  SeenPrefixes prompts(trace);
  std::vector<std::tuple<ChainId, Tokens, Tokens>> outputs;  // a chain, and a range of it
  Tokens hits = 0;
  for (const Request& request : trace.requests) {
    const Tokens shared = std::min(request.prompt, request.chain_tokens);
    hits += shared;
    prompts.Add(request, shared);
    WalkUp(trace, request.chain, request.chain_tokens, [&](ChainId chain, Tokens end) {
      if (end > request.prompt) {
        outputs.emplace_back(chain, std::max(request.prompt, trace.chains[chain].start), end);
      }
    });
  }
  std::ranges::sort(outputs);
  auto output = outputs.begin();
  for (ChainId chain = 0; chain < std::ssize(trace.chains); ++chain) {
    Tokens done = trace.chains[chain].start;
    const Tokens end = std::max(done, prompts.end(chain));
    for (; output != outputs.end() && std::get<0>(*output) == chain; ++output) {
      const auto [same_chain, from, to] = *output;
      hits -= std::clamp(from, done, end) - done;
      done = std::clamp(to, done, end);
    }
    hits -= end - done;
  }
  return hits;
}

std::vector<BreakLoss> LossesByBreak(const TraceLog& log) {
  std::vector<BreakLoss> losses;
  losses.reserve(log.break_places.size());
  for (const BreakPlace& place : log.break_places) losses.push_back({&place});
  for (const PrefixBreak& found : log.breaks) {
    losses[found.place].tokens += found.lost_tokens;
    ++losses[found.place].requests;
  }
  std::erase_if(losses, [](const BreakLoss& loss) { return loss.tokens == 0; });
  std::ranges::stable_sort(losses, std::ranges::greater(), &BreakLoss::tokens);
  return losses;
}

std::optional<double> LoggedHitRate(const Trace& trace) {
  if (trace.log.cached_tokens.empty()) return std::nullopt;
  Tokens cached = 0;
  Tokens prompts = 0;
  for (RequestId id = 0; id < std::ssize(trace.requests); ++id) {
    if (const std::optional<std::int32_t> tokens = trace.log.cached_tokens[id]) {
      cached += *tokens;
      prompts += trace.requests[id].prompt;
    }
  }
  return static_cast<double>(cached) / static_cast<double>(prompts);
}

}  // namespace kvsim::internal
