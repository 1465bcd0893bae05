#include "cache/prefix_match.h"

#include <algorithm>

namespace kvsim::internal {
namespace {

// Asks `count` parties in turn, each with the last answer as its limit, until all agree.
template <typename Ask>
TokenCount Agree(int count, TokenCount limit, Ask ask) {
  for (int party = 0, agreed = 0; agreed < count && limit > 0; party = (party + 1) % count) {
    const TokenCount answer = ask(party, limit);
    agreed = answer == limit ? agreed + 1 : 1;
    limit = answer;
  }
  return limit;
}

}  // namespace

void PrefixMatch::Find(const Pool& pool, std::span<const KindRules> kinds, TokenCount alignment,
                       const Path& path, TokenCount limit) {
  const Query query = {pool, path, alignment};
  matched_.resize(kinds.back().end_group());
  version_ = pool.BeginLookup(path);

  TokenCount longest = 0;
  const auto ask = [&](const KindRules& kind, TokenCount at_most) {
    const TokenCount answer = AskKind(query, kind, at_most);
    longest = std::max(longest, answer);
    return answer;
  };
  // A full kind serves every shorter prefix too, so it is asked only once.
  limit = RoundDown(limit, alignment);
  for (const KindRules& kind : kinds) {
    if (kind.retention == Retention::kFull) limit = ask(kind, limit);
  }
  tokens_ = Agree(static_cast<int>(kinds.size()), limit, [&](int index, TokenCount at_most) {
    return kinds[index].retention == Retention::kFull ? at_most : ask(kinds[index], at_most);
  });
  junction_ = longest > tokens_ ? longest : TokenCount();
  offloaded_junction_ = 0;
  by_kind_.clear();
  CountBlocks(kinds);
}

bool PrefixMatch::FindForEachKind(const Pool& pool, std::span<const KindRules> kinds,
                                  TokenCount alignment, const Path& path, TokenCount limit) {
  const auto full = std::ranges::find(kinds, Retention::kFull, &KindRules::retention);
  if (full == kinds.end()) return false;
  matched_.resize(kinds.back().end_group());
  version_ = pool.BeginLookup(path);
  by_kind_.clear();
  for (const KindRules& kind : kinds)
    by_kind_.push_back(AskKind({pool, path, alignment}, kind, RoundDown(limit, alignment)));
  tokens_ = by_kind_[full - kinds.begin()];
  junction_ = offloaded_junction_ = 0;
  const auto [shortest, longest] = std::ranges::minmax(by_kind_);
  if (shortest == longest) by_kind_.clear();
  CountBlocks(kinds);
  return longest == tokens_;
}

void PrefixMatch::CountBlocks(std::span<const KindRules> kinds) {
  blocks_ = idle_blocks_ = 0;
  if (tokens_ == 0) return;
  for (const KindRules& kind : kinds) {
    const Range attached = kind.Attached(tokens_of(&kind - kinds.data()));
    if (attached.empty()) continue;
    blocks_ += attached.size() * kind.groups;
    for (int group = kind.first_group(); group < kind.end_group(); ++group) {
      idle_blocks_ += matched_[group].CountIdle(attached);
    }
  }
}

TokenCount PrefixMatch::AskKind(const Query& query, const KindRules& kind, TokenCount limit) {
  return Agree(kind.groups, limit, [&](int index, TokenCount at_most) {
    return AskGroup(query, kind, kind.first_group() + index, at_most);
  });
}

TokenCount PrefixMatch::AskGroup(const Query& query, const KindRules& kind, int group,
                                 TokenCount limit) {
  // A window of 1 caches no block, and vLLM looks for at least one.
  if (kind.hits_by_tail() && kind.hit_blocks() == 0) return 0;
  MatchedBlocks& matched = matched_[group];
  const Range wanted = kind.Attached(limit);
  matched.Find(query.pool, query.path, group, wanted);
  const Position run_end = matched.RunEnd(wanted.begin);
  if (run_end == wanted.end) return limit;
  if (!kind.hits_by_tail()) return RoundDown(run_end * kind.block_size, query.alignment);

  if (wanted.begin > 0) matched.Find(query.pool, query.path, group, {0, wanted.end});
  const BlockCount stride = query.alignment / kind.block_size;
  return matched.HighestWindowEnd(wanted.end, kind.hit_blocks(), stride) * kind.block_size;
}

}  // namespace kvsim::internal
