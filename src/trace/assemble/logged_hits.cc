#include "trace/assemble/logged_hits.h"

#include <algorithm>
#include <map>
#include <optional>
#include <tuple>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "trace/chains.h"

namespace kvsim::internal {
namespace {

// Servers count hits in whole blocks, of up to so many tokens.
constexpr std::int32_t kLargestLoggedBlock = 128;

// The requests that could share more than their ids show: those of one salt whose ids, if they have
// any, are the same.
class HitSources {
 public:
  HitSources(Trace& trace, bool reuse_outputs) : trace_(trace), reuse_outputs_(reuse_outputs) {}

  void Share(RequestId id, std::int32_t cached, RequestId last_turn) {
    if (longest_ == kNoRequest) return;
    Request& request = trace_.requests[id];
    const bool last_fits = last_turn != kNoRequest && cached <= LengthOf(last_turn);
    RequestId source = kNoRequest;
    if (last_fits && (cached > opening_hit_ || GoesThrough(last_turn, cached))) {
      source = last_turn;
    } else if (request.session == kNoSession) {
      source = TakeEndingAt(cached);
    }
    if (last_turn == kNoRequest && source == kNoRequest)
      opening_hit_ = std::max(opening_hit_, cached);
    if (source == kNoRequest) {
      if (common_ == kNoRequest || LengthOf(common_) < cached) common_ = longest_;
      source = common_;
    }
    cached = std::min(cached, LengthOf(source));
    if (cached <= request.chain_tokens) return;
    Request& holder = trace_.requests[source];
    ExtendPath(trace_, holder, cached);
    request.chain = holder.chain;
    request.chain_tokens = cached;
  }

  void Add(RequestId id) {
    if (longest_ == kNoRequest || LengthOf(id) > LengthOf(longest_)) longest_ = id;
    if (trace_.requests[id].session != kNoSession) return;
    ends_[trace_.requests[id].prompt] = id;
    ends_[LengthOf(id)] = id;
  }

 private:
  std::int32_t LengthOf(RequestId id) const {
    return trace_.requests[id].prompt + (reuse_outputs_ ? trace_.requests[id].output : 0);
  }

  bool GoesThrough(RequestId turn, std::int32_t cached) const {
    return cached > trace_.requests[turn].prompt - kLargestLoggedBlock &&
           cached > trace_.log.cached_tokens[turn].value_or(0) + kLargestLoggedBlock;
  }

  RequestId TakeEndingAt(std::int32_t cached) {
    const auto end = ends_.upper_bound(cached + kLargestLoggedBlock - 1);
    const auto latest = std::max_element(ends_.lower_bound(cached), end,
                                         [](auto a, auto b) { return a.second < b.second; });
    if (latest == end) return kNoRequest;
    return ends_.extract(latest).mapped();
  }

  Trace& trace_;
  bool reuse_outputs_;
  RequestId longest_ = kNoRequest;
  RequestId common_ = kNoRequest;  // whose prompt opens with the common prefix
  std::int32_t opening_hit_ = 0;   // the longest hit of a first turn
  std::map<std::int32_t, RequestId> ends_;
};

}  // namespace

bool ShareLoggedHits(Trace& trace, const Turns& turns, bool reuse_outputs) {
  using Kin = std::tuple<std::int32_t, ChainId, std::int32_t>;
  std::vector<Kin> kin(trace.requests.size());
  for (RequestId id = 0; id < std::ssize(kin); ++id) {
    const Request& request = trace.requests[id];
    kin[id] = {trace.log.salts[id].value_or(-1), request.chain, request.chain_tokens};
  }
  absl::flat_hash_map<Kin, HitSources> groups;
  bool has_counts = false;
  for (const RequestId id : turns.order) {
    const Request& request = trace.requests[id];
    // Hash ids leave out at most a partial block.
    if (request.chain_tokens + trace.block_size.value_or(1) > request.prompt) {
      continue;
    }
    HitSources& sources = groups.try_emplace(kin[id], trace, reuse_outputs).first->second;
    const std::optional<std::int32_t> cached = trace.log.cached_tokens[id];
    has_counts |= cached.has_value();
    if (cached > request.chain_tokens) {
      const RequestId last = turns.previous[id];
      sources.Share(id, std::min(cached.value_or(0), request.prompt),
                    last != kNoRequest && kin[last] == kin[id] ? last : kNoRequest);
    }
    sources.Add(id);
  }
  return has_counts;
}

}  // namespace kvsim::internal
