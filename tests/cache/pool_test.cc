// Rounding, sharing and eviction on full attention.
#include <memory>

#include "engine/scene.h"

namespace kvsim::internal {
namespace {

using PoolTest = Scene;

TEST_F(PoolTest, OneTokenPastABoundaryCostsAWholeBlock) {
  const Played run = Play({{15, 3}});
  EXPECT_EQ(run.Each(kLogical), (Numbers{15, 16, 17}));
  EXPECT_EQ(run.Each(kRounding), (Numbers{1, 0, 15}));
  EXPECT_EQ(run.Each(kAllocated), (Numbers{16, 16, 32}));
}

TEST_F(PoolTest, TheLastOutputTokenTakesNoSlot) {
  EXPECT_EQ(Play({{16, 1}}).total.usage.peak[kAllocated], 16);
}

TEST_F(PoolTest, OneBlockOfThePoolIsNeverUsed) {
  cache.blocks = 5;
  scheduler.max_model_len = 64;
  EXPECT_EQ(Play({{16, 1}}).Each(kFree), (Numbers{48}));
}

TEST_F(PoolTest, WhatALayerDoesNotFillOfABlockIsPaddingOnceForEachReference) {
  cache.paging.block_bytes = 20;
  const Ledger ledger = Play({{17, 1, 0, 'A'}, {17, 1, 0, 'A'}}).steps[0].ledger;
  EXPECT_EQ(ledger[kPadding], 4 * 4);
  EXPECT_EQ(ledger[kPhysicalPadding], 3 * 4);
  EXPECT_EQ(ledger[kAllocated], 3 * 20);
}

TEST_F(PoolTest, ASharedBlockIsAllocatedOnceAndHeldUntilItsLastHolderEnds) {
  const Played run = Play({{40, 1, 0, 'A'}, {40, 2, 0, 'A'}, {40, 3, 0, 'A'}});
  EXPECT_EQ(run.Each(kShared), (Numbers{64, 32, 0}));
  EXPECT_EQ(run.Each(kAllocated), (Numbers{32 + 48, 32 + 32, 32 + 16}));
  EXPECT_EQ(run.Each(kCached), (Numbers{0, 0, 0}));
  EXPECT_EQ(run.total.at_end[kCached], 32);
}

TEST_F(PoolTest, AHitIsWholeBlocksOfTheCommonPrefixShortOfTheLastToken) {
  const Played run = Play({{64, 1, 0, 'A'}, {80, 1, 1, 'A', 47}, {64, 1, 2, 'A'}, {65, 1, 3, 'A'}});
  EXPECT_EQ(run.Hits(), (Numbers{0, 32, 48, 64}));
}

TEST_F(PoolTest, BlocksAreNamedWhenPlannedOrInTheOtherStylesWhenComputed) {
  const std::vector<Ask> asks = {{40, 5, 0, 'A'}, {40, 5, 0, 'A'}, {40, 5, 1, 'A'}};
  EXPECT_EQ(Play(asks).Hits(), (Numbers{0, 32, 32}));
  for (const CacheStyle style : {CacheStyle::kComputed, CacheStyle::kRadix}) {
    cache.style = style;
    EXPECT_EQ(Play(asks).Hits(), (Numbers{0, 0, 32}));
  }
}

TEST_F(PoolTest, TwoBlocksCanCarryOneHash) {
  const std::vector<Ask> asks = {{32, 1, 0, 'A'}, {32, 1, 1, 'A'}};
  EXPECT_EQ(Play(asks).total.at_end[kCached], 48);
}

TEST_F(PoolTest, WithoutPrefixCachingNothingIsSharedOrKept) {
  cache.prefix_caching = false;
  const Played run = Play({{40, 2, 0, 'A'}, {40, 1, 1, 'A'}});
  EXPECT_EQ(run.Hits(), (Numbers{0, 0}));
  EXPECT_EQ(run.total.at_end[kCached], 0);
}

TEST_F(PoolTest, FreeBlocksAreTakenBeforeCachedOnes) {
  SetPool(4);
  const Played run = Play({{32, 1, 0}, {20, 1, 1}, {20, 1, 2}});
  EXPECT_EQ(run.Each(kCached), (Numbers{0, 32, 32}));
  EXPECT_EQ(run.Each(kFree), (Numbers{32, 0, 0}));
}

TEST_F(PoolTest, TheLongestUnreferencedGoesFirstAndATableFromItsEnd) {
  SetPool(6);
  const auto hit_after_one_eviction = [&](char text) {
    return Play({{48, 1, 0, 'A'}, {48, 1, 1, 'B'}, {8, 1, 2}, {49, 1, 3, text}}).Hits()[3];
  };
  EXPECT_EQ(hit_after_one_eviction('A'), 32);
  EXPECT_EQ(hit_after_one_eviction('B'), 48);
}

TEST_F(PoolTest, AHitSendsItsBlocksToTheBackOfTheQueue) {
  SetPool(5);
  const Played run = Play({{32, 1, 0, 'A'},
                           {32, 1, 1, 'B'},
                           {33, 1, 2, 'A'},
                           {40, 1, 3},  // takes the free block, and two more
                           {33, 1, 4, 'A'},
                           {33, 1, 5, 'B'}});
  EXPECT_EQ(run.Hits(), (Numbers{0, 0, 32, 0, 32, 0}));
}

TEST_F(PoolTest, EachSideOfADisaggregatedFleetHasItsOwnPeak) {
  config.prefill = std::make_shared<EngineConfig>(config);
  config.replicas = 2;
  config.transfer_bytes_per_second = 1e12;
  const Played run =
      Play({{30, 10}, {30, 10}});  // two blocks each as prompts, and three in the end
  ASSERT_EQ(run.sides.size(), 2U);
  EXPECT_EQ(run.sides[0].usage.peak[kAllocated], 4 * 16);
  EXPECT_EQ(run.sides[1].usage.peak[kAllocated], 6 * 16);
  EXPECT_EQ(run.sides[0].steps + run.sides[1].steps, run.total.steps);
}

}  // namespace
}  // namespace kvsim::internal
