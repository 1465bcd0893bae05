#include <gtest/gtest.h>

#include <deque>
#include <set>
#include <utility>

#include "base/random.h"
#include "cache/path.h"
#include "kvsim/trace_generator.h"
#include "study/curve/hits.h"

namespace kvsim::internal {
namespace {

// Prompts that end anywhere in a small tree, in order of arrival. Most grow as a session's do.
Trace PromptsInATree(Random& random) {
  Trace trace = {.chains = {Chain{}}};
  for (auto more = random.Between(0, 5); more > 0; --more) {
    const auto parent = static_cast<ChainId>(random.Between(-1, std::ssize(trace.chains) - 1));
    const auto start = parent == kNoChain ? 0 : trace.chains[parent].start + random.Between(1, 40);
    trace.chains.push_back({parent, static_cast<std::int32_t>(start)});
  }
  for (std::int32_t turn = 1; turn <= 120; ++turn) {
    const auto chain = static_cast<ChainId>(random.Between(0, std::ssize(trace.chains) - 1));
    const auto shared = static_cast<std::int32_t>(
        trace.chains[chain].start + (random.Chance(0.7) ? turn : random.Between(1, turn)));
    const auto own = static_cast<std::int32_t>(random.Chance(0.3) ? random.Between(0, 9) : 0);
    trace.requests.push_back({.arrival = turn,
                              .prompt = shared + own,
                              .output = 1,
                              .chain = chain,
                              .chain_tokens = shared});
  }
  return trace;
}

Tokens FifoHitsBlockByBlock(const Trace& trace, Tokens block_size, Blocks capacity) {
  using Block = std::pair<ChainId, Position>;
  std::set<Block> cached;
  std::deque<Block> oldest_first;
  Blocks hit = 0;
  Path path;
  for (RequestId id = 0; id < std::ssize(trace.requests); ++id) {
    path.Assign(trace, id, /*reuse_outputs=*/false);
    Position first_miss = trace.requests[id].prompt / block_size;
    for (Position position = first_miss - 1; position >= 0; --position) {
      const Block block = {path.ChainAt((position + 1) * block_size - 1), position};
      if (!cached.insert(block).second) continue;
      oldest_first.push_back(block);
      first_miss = position;
    }
    hit += first_miss;
    for (; std::ssize(cached) > capacity; oldest_first.pop_front()) {
      cached.erase(oldest_first.front());
    }
  }
  return hit * block_size;
}

TEST(CurveTest, FifoEqualsAQueueOfBlocksAndThePoolThatRunsUse) {
  for (std::uint64_t seed = 0; seed < 150; ++seed) {
    Random random(seed);
    const Trace trace = PromptsInATree(random);
    const Tokens block_size = random.Between(1, 4);
    const Blocks capacity = random.Between(0, 100 * std::ssize(trace.chains)) / block_size;
    const Tokens hits = FifoHits(trace, block_size, capacity);
    ASSERT_EQ(hits, FifoHitsBlockByBlock(trace, block_size, capacity)) << seed;
    ASSERT_EQ(hits, PoolHits(trace, block_size, "fifo", capacity)) << seed;
  }
}

TEST(CurveTest, OnePassEqualsTheEvictionPolicyThatRunsUse) {
  const Trace trace = GenerateTrace({.requests = 40});
  for (const Tokens block_size : {16, 48, 256}) {
    const LruCurve curve(trace, block_size);
    EXPECT_GT(curve.HitTokens(100'000), curve.HitTokens(1));
    for (const Blocks capacity : {0, 1, 7, 30, 100, 300, 1000, 100'000}) {
      EXPECT_EQ(curve.HitTokens(capacity), PoolHits(trace, block_size, "lru", capacity));
    }
  }
}

}  // namespace
}  // namespace kvsim::internal
