#pragma once

#include <algorithm>
#include <ranges>
#include <span>

#include "absl/container/flat_hash_map.h"
#include "base/count.h"
#include "cache/path.h"

namespace kvsim::internal {

// A set of prefixes of the trace's tree, as how far each chain is marked. A marked chain has all
// that leads to it marked, so both calls stop at the first one that they meet on the way up.
class PrefixMarks {
 public:
  // Marks the first `tokens` of `path`. Returns what Longest would have.
  TokenCount Mark(const Path& path, TokenCount tokens) {
    for (const Path::Leg& leg : LegsBelow(path, tokens) | std::views::reverse) {
      const TokenCount end = std::min<TokenCount>(leg.end, tokens);
      const auto [mark, is_new] = ends_.try_emplace(leg.chain, end);
      if (is_new) continue;
      const TokenCount before = std::min(mark->second, end);
      mark->second = std::max(mark->second, end);
      return before;
    }
    return 0;
  }

  // How many of the first `tokens` of `path` are marked.
  TokenCount Longest(const Path& path, TokenCount tokens) const {
    for (const Path::Leg& leg : LegsBelow(path, tokens) | std::views::reverse) {
      const auto mark = ends_.find(leg.chain);
      if (mark != ends_.end()) return std::min<TokenCount>({mark->second, leg.end, tokens});
    }
    return 0;
  }

  // The legs that hold some of the first `tokens`, but for the private one.
  static std::span<const Path::Leg> LegsBelow(const Path& path, TokenCount tokens) {
    if (tokens <= 0) return {};
    const auto shared = path.legs().first(path.legs().size() - 1);
    const auto last = std::ranges::partition_point(
        shared, [&](const Path::Leg& leg) { return leg.end < tokens; });
    return {shared.begin(), last == shared.end() ? last : last + 1};
  }

 private:
  absl::flat_hash_map<ChainId, TokenCount> ends_;
};

}  // namespace kvsim::internal
