#pragma once

#include <deque>
#include <span>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/inlined_vector.h"
#include "base/count.h"
#include "cache/cache_observer.h"
#include "cache/path.h"

namespace kvsim::internal {

// Which replicas hold how much of each chain in one group, from their KV events. It spares a router
// a look-up on every replica.
class PrefixIndex {
 public:
  PrefixIndex(int replicas, int group, TokenCount block_size, TokenCount lookahead);
  PrefixIndex(const PrefixIndex&) = delete;
  PrefixIndex& operator=(const PrefixIndex&) = delete;

  CacheObserver& observer(int replica) { return subscriptions_[replica]; }

  // By replica, the most that it can hold of the path's first `tokens`, in whole blocks. This is
  // its hit if it holds no block without those before it. Valid until the next call.
  std::span<const TokenCount> Held(const Path& path, TokenCount tokens);

 private:
  class Subscription final : public CacheObserver {
   public:
    Subscription(PrefixIndex& index, int replica) : index_(index), replica_(replica) {}

    void OnStored(ChainId chain, int group, Range positions) override {
      index_.Change(replica_, chain, group, positions.size());
    }
    void OnEvicted(ChainId chain, int group, Range positions) override {
      index_.Change(replica_, chain, group, -positions.size());
    }

   private:
    PrefixIndex& index_;
    int replica_;
  };

  struct Holder {
    int replica;
    BlockCount blocks;
  };

  void Change(int replica, ChainId chain, int group, BlockCount blocks);

  int group_;
  TokenCount block_size_;
  TokenCount lookahead_;
  std::deque<Subscription> subscriptions_;
  absl::flat_hash_map<ChainId, absl::InlinedVector<Holder, 1>> holders_;  // in order of replica
  std::vector<TokenCount> held_;
};

}  // namespace kvsim::internal
