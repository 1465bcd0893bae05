#include "engine/scene.h"

namespace kvsim::internal {
namespace {

class RouterTest : public Scene {
 protected:
  RouterTest() { config.replicas = 2; }

  Numbers RoutesOf(const char* router, const std::vector<Ask>& asks) {
    config.router = router;
    return Play(asks).Replicas();
  }
};

TEST_F(RouterTest, RoundRobinIgnoresLoadAndLeastLoadedCountsRequestsInFlight) {
  const std::vector<Ask> asks = {{8, 50}, {8, 1}, {8, 1, 5}, {8, 1, 10}};
  EXPECT_EQ(RoutesOf("round-robin", asks), (Numbers{0, 1, 0, 1}));
  EXPECT_EQ(RoutesOf("least-loaded", asks), (Numbers{0, 1, 1, 1}));
}

TEST_F(RouterTest, ASessionStaysWhereItBegan) {
  EXPECT_EQ(RoutesOf("session", {{.session = 7}, {.session = 7}, {.session = 8}, {}}),
            (Numbers{0, 0, 1, 1}));
}

// Replica 0 has the prompt's first 4 blocks cached, and a decoder of `active` blocks. The request
// costs 1 + (active + 5) there, and 5 + 5 on replica 1.
TEST_F(RouterTest, DynamoWeighsCachedBlocksAgainstActiveOnes) {
  const auto route = [&](std::int32_t active) {
    return RoutesOf("dynamo", {{64, 1, 0, 'A'}, {1, 1, 2}, {active * 16, 50, 4}, {80, 1, 9, 'A'}});
  };
  EXPECT_EQ(route(3), (Numbers{0, 1, 0, 0}));
  EXPECT_EQ(route(5), (Numbers{0, 1, 0, 1}));
}

// With the first request's prefill pending, replica 0 costs 8 + 4 against 4 + 4.
TEST_F(RouterTest, DynamoCountsPendingPrefillAndKnowsOnlyWhatIsAlreadyCached) {
  EXPECT_EQ(RoutesOf("dynamo", {{64, 9, 0, 'A'}, {64, 1, 0, 'A'}}), (Numbers{0, 1}));
  EXPECT_EQ(RoutesOf("dynamo", {{64, 9, 0, 'A'}, {64, 1, 1, 'A'}}), (Numbers{0, 0}));
}

TEST_F(RouterTest, SglangFollowsAPrefixOfOverThreeTenthsOfThePrompt) {
  EXPECT_EQ(RoutesOf("sglang", {{100, 9, 0, 'A'}, {100, 1, 0, 'A', 31}}), (Numbers{0, 0}));
  EXPECT_EQ(RoutesOf("sglang", {{100, 9, 0, 'A'}, {100, 1, 0, 'A', 30}}), (Numbers{0, 1}));
}

TEST_F(RouterTest, SglangGivesUpThePrefixOnceLoadsDifferByOver64) {
  Numbers expected(65, 0);
  expected.push_back(1);
  EXPECT_EQ(RoutesOf("sglang", std::vector<Ask>(66, {100, 1, 0, 'A'})), expected);
}

TEST_F(RouterTest, AFleetsPeakIsThatOfOneInstantAndItsDuplicatesAreCounted) {
  const Played run = Play({{64, 1, 0, 'A'}, {48, 1, 5, 'A'}, {1, 1, 9}});
  EXPECT_EQ(run.replicas[1].usage.peak[kAllocated], 48);
  EXPECT_EQ(run.total.usage.peak[kAllocated], 64);
  EXPECT_EQ(run.duplicated_bytes, 48);
}

}  // namespace
}  // namespace kvsim::internal
