#include "policy/router/prefix_index.h"

#include <algorithm>

namespace kvsim::internal {

PrefixIndex::PrefixIndex(int replicas, int group, TokenCount block_size, TokenCount lookahead)
    : group_(group), block_size_(block_size), lookahead_(lookahead), held_(replicas) {
  for (int replica = 0; replica < replicas; ++replica) subscriptions_.emplace_back(*this, replica);
}

void PrefixIndex::Change(int replica, ChainId chain, int group, BlockCount blocks) {
  if (group != group_ || IsPrivate(chain)) return;
  const auto entry = holders_.try_emplace(chain).first;
  auto& holders = entry->second;
  auto* holder = std::ranges::lower_bound(holders, replica, {}, &Holder::replica);
  if (holder == holders.end() || holder->replica != replica)
    holder = holders.insert(holder, {replica, 0});
  holder->blocks += blocks;
  if (holder->blocks == 0) holders.erase(holder);
  if (holders.empty()) holders_.erase(entry);
}

std::span<const TokenCount> PrefixIndex::Held(const Path& path, TokenCount tokens) {
  std::ranges::fill(held_, 0);
  path.ForEachChain({0, tokens / block_size_}, block_size_, lookahead_,
                    [&](ChainId chain, Range part) {
                      const auto entry = holders_.find(chain);
                      if (entry == holders_.end()) return;
                      for (const Holder& holder : entry->second)
                        held_[holder.replica] += std::min(holder.blocks, part.size()) * block_size_;
                    });
  return held_;
}

}  // namespace kvsim::internal
