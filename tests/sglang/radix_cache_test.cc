// The rules of SGLang's radix tree, its pools and HiCache, one by one.
#include <vector>

#include "sglang/sglang_scene.h"

namespace kvsim::internal {
namespace {

class RadixCacheTest : public SglangScene {
 protected:
  RadixCacheTest() { config.clients.exact_max_tokens = true; }

  void AddHiCache(HiCacheWritePolicy policy) { config.sglang.hicache = {.write_policy = policy}; }
};

// The third request splits A. So B is the oldest leaf, though A's second half was never used again.
TEST_F(RadixCacheTest, ASplitRefreshesBothHalves) {
  const Played run = Play({{300, 1, 0, 'A'},
                           {300, 1, 1, 'B'},
                           {101, 1, 2, 'A', 100},
                           {500, 1, 3},
                           {301, 1, 4, 'A', 300}});
  EXPECT_EQ(run.Hits().back(), 300);
}

TEST_F(RadixCacheTest, AnOutputIsALeafApartFromItsPromptAndGoesWhole) {
  const Played run = Play({{400, 101}, {501, 1, 200}});
  EXPECT_EQ(run.steps.back().ledger[kCached], 400);
}

// The pool holds two of the three prompts.
TEST_F(RadixCacheTest, BeladyKeepsTheLeafThatIsNeededSoonest) {
  const std::vector<Ask> asks = {
      {400, 1, 0, 'A'}, {400, 1, 1, 'B'}, {400, 1, 2, 'C'}, {401, 1, 3, 'A', 400}};
  EXPECT_EQ(Play(asks).Hits().back(), 0);
  cache.eviction = "belady";
  EXPECT_EQ(Play(asks).Hits().back(), 400);
}

// 160 are free and 160 are needed, but one more page is made room for.
TEST_F(RadixCacheTest, WithLargerPagesItEvictsOnePageAheadForEachRequest) {
  SetTokens(320, 16);
  EXPECT_EQ(Play({{160, 1}, {144, 1, 1}}).steps[1].ledger[kCached], 160);
  EXPECT_EQ(Play({{160, 1}, {160, 1, 1}}).steps[1].ledger[kCached], 0);
}

TEST_F(RadixCacheTest, TwoPromptsOfOneStepAreBothComputedAndThenShareTheirSlots) {
  const Played run = Play({{100, 2, 0, 'A'}, {100, 2, 0, 'A'}});
  EXPECT_EQ(run.Each(kAllocated), (Numbers{200, 102}));
  EXPECT_EQ(run.Each(kShared), (Numbers{0, 100}));
}

// Only the last window of A is kept. The fork at 100 saves its own, for the third request.
TEST_F(RadixCacheTest, AHitNeedsTheWindowBeforeItsEnd) {
  AddWindows(11, 800);
  const Played run = Play({{200, 2, 0, 'A'}, {150, 2, 5, 'A', 100}, {150, 2, 10, 'A', 100}});
  EXPECT_EQ(run.Hits(), (Numbers{0, 0, 100}));
}

// Both lock the last 10 tokens of the prompt, read 10 of them, and each has one token of its own.
TEST_F(RadixCacheTest, WindowsThatOverlapCountOnceInThePhysicalColumns) {
  AddWindows(11, 800);
  const Played run = Play({{100, 4, 0, 'A'}, {100, 4, 0, 'A'}});
  EXPECT_EQ(run.steps[1].ledger[kLogical], 2 * (101 + 11));
  EXPECT_EQ(run.steps[1].ledger[kPhysicalPayload], 102 + 12);
  EXPECT_EQ(run.steps[3].ledger[kPhysicalPayload], 106 + 8 + 6);
  EXPECT_EQ(run.steps[3].ledger[kPhysicalOutOfWindow], 2);
}

TEST_F(RadixCacheTest, ThePoolOfWindowsCanRunOutWhileTheOtherIsIdle) {
  AddWindows(11, 150);
  const Played run = Play({{100, 1}, {100, 1}});
  EXPECT_EQ(run.Starts(), (Numbers{0, 1}));
  EXPECT_EQ(run.total.pools[0].shortages, 0);
  EXPECT_EQ(run.total.pools[1].shortages, 1);
}

// A saves its state at 192. The second request forks at 130, and is cut at 128 to save that one.
TEST_F(RadixCacheTest, StatesAreSavedOnAGridOf64AtEndsAndForks) {
  AddStates(20);
  const Played run = Play(
      {{200, 1, 0, 'A'}, {250, 1, 5, 'A', 130}, {250, 1, 10, 'A', 130}, {250, 1, 15, 'A', 200}});
  EXPECT_EQ(run.Hits(), (Numbers{0, 0, 128, 192}));
  EXPECT_EQ(run.Chunks(), (Numbers{200, 128, 122, 122, 58}));
  // Its own state, one to track in, and the hit's.
  EXPECT_EQ(run.steps[3].ledger[kAllocated], 250 + 3000);
  EXPECT_EQ(run.steps[3].ledger[kReserved], 1000);
}

TEST_F(RadixCacheTest, EachWritePolicyCopiesANodeAtItsOwnTime) {
  const auto play = [&](HiCacheWritePolicy policy) {
    AddHiCache(policy);
    const Played run = Play({{600, 1, 0, 'A'}, {600, 1, 1}, {601, 1, 2, 'A', 600}});
    return Numbers{run.outcomes[2].host_hit_tokens, run.total.host.stored_bytes};
  };
  EXPECT_EQ(play(HiCacheWritePolicy::kWriteThrough), (Numbers{600, 1201}));
  EXPECT_EQ(play(HiCacheWritePolicy::kWriteThroughSelective), (Numbers{0, 0}));
  EXPECT_EQ(play(HiCacheWritePolicy::kWriteBack), (Numbers{600, 1200}));
}

// 600 bytes take three steps' time.
TEST_F(RadixCacheTest, AStepLastsUntilItsPrefixHasBeenLoaded) {
  AddHiCache(HiCacheWritePolicy::kWriteThrough);
  config.host.bytes_per_second = 200.0 * kSecond / kStep;
  const Played run = Play({{600, 1, 0, 'A'}, {600, 1, 10}, {601, 1, 20, 'A', 600}});
  EXPECT_EQ(run.Each(&StepRecord::duration), (Numbers{kStep, kStep, 3 * kStep}));
}

TEST_F(RadixCacheTest, ANodeCannotBeEvictedWhileItIsBeingCopied) {
  AddHiCache(HiCacheWritePolicy::kWriteThrough);
  config.host.bytes_per_second = 200.0 * kSecond / kStep;
  EXPECT_EQ(Play({{600, 1}, {600, 1, 1}}).Starts(), (Numbers{0, 4}));
}

}  // namespace
}  // namespace kvsim::internal
