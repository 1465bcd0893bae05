// What sliding windows take, drop and keep while requests decode, with and without the fast path.
#include "engine/scene.h"

namespace kvsim::internal {
namespace {

// A full layer and a window of 4, in blocks of one token.
class WindowTest : public Scene, public testing::WithParamInterface<bool> {
 protected:
  WindowTest() {
    SetLayers({{Retention::kFull}, {Retention::kSliding, 4}}, 1);
    scheduler.max_model_len = 28;
    config.fast_path = GetParam();
  }
};

INSTANTIATE_TEST_SUITE_P(FastPath, WindowTest, testing::Bool());

TEST_P(WindowTest, AWindowTakesBlocksUntilItIsFullAndThenRolls) {
  EXPECT_EQ(Play({{1, 7}}).Each(kAllocated), (Numbers{2, 4, 6, 8, 9, 10, 11}));
}

// A resend reads positions 4 to 6 of the window, and a next turn 5 to 7.
TEST_P(WindowTest, ThePromptsLastWindowStaysCachedAsItIsDropped) {
  EXPECT_EQ(Play({{8, 7, 0, 'A'}}).Each(kCached), (Numbers{0, 1, 2, 3, 4, 4, 4}));
}

// In the end each holds 27 + 4 blocks and has dropped 4 cached ones: 70 blocks for both.
TEST_P(WindowTest, BlocksAreEvictedInTheOrderInWhichAllRequestsDroppedThem) {
  // Each is sent again in a replay of its own, since a miss would evict more.
  const auto hits = [&](Blocks pool, std::int32_t prompt) {
    cache.blocks = pool + 1;
    const auto hit = [&](char text) {
      return Play({{8, 20, 0, 'A'}, {8, 20, 0, 'B'}, {prompt, 1, 50, text, 8}}).Hits().back();
    };
    return Numbers{hit('A'), hit('B')};
  };
  EXPECT_EQ(hits(70, 8), (Numbers{7, 7}));
  EXPECT_EQ(hits(69, 8), (Numbers{0, 7}));
  EXPECT_EQ(hits(68, 8), (Numbers{0, 0}));
  EXPECT_EQ(hits(68, 9), (Numbers{8, 8}));
  EXPECT_EQ(hits(67, 9), (Numbers{0, 8}));
}

}  // namespace
}  // namespace kvsim::internal
