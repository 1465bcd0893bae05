// The eviction policies, on blocks. The values of E1 and E2 came from SGLang
// 0.5.23's own code.
#include "engine/scene.h"

namespace kvsim::internal {
namespace {

class EvictionTest : public Scene {
 protected:
  // Prompts of 33 tokens, served one at a time. Each leaves two blocks cached.
  static std::vector<Ask> OneByOne(const std::string& texts) {
    std::vector<Ask> asks;
    for (const char text : texts) asks.push_back({33, 1, std::ssize(asks), text});
    return asks;
  }

  // Fills all but one block of the pool, and lets ever larger requests evict 1 to 4 of the prompts.
  std::string OrderUnder(const char* eviction) {
    cache.eviction = eviction;
    SetPool(4 * 2 + 1);
    std::string order;
    for (std::int32_t evicted = 1; evicted <= 4; ++evicted) {
      for (const char text : {'A', 'X', 'C', 'D'}) {
        std::vector<Ask> asks = OneByOne("AXXXACD");
        asks.push_back({32 * evicted + 1, 1, 7});
        asks.push_back({33, 1, 8, text});
        if (Play(asks).Hits().back() == 0 && order.find(text) == std::string::npos) order += text;
      }
    }
    return order;
  }
};

TEST_F(EvictionTest, E1EachPolicyEvictsInItsOwnOrder) {
  EXPECT_EQ(OrderUnder("lru"), "XACD");
  EXPECT_EQ(OrderUnder("lfu"), "CDAX");
  EXPECT_EQ(OrderUnder("slru"), "CDXA");
  EXPECT_EQ(OrderUnder("fifo"), "AXCD");
}

TEST_F(EvictionTest, BeladyKeepsWhatIsNeededSoonestInALoopThatDefeatsLru) {
  SetPool(2 * 2 + 1);
  cache.eviction = "lru";
  EXPECT_EQ(Play(OneByOne("ABCABC")).Hits(), (Numbers{0, 0, 0, 0, 0, 0}));
  cache.eviction = "belady";
  EXPECT_EQ(Play(OneByOne("ABCABC")).Hits(), (Numbers{0, 0, 0, 32, 0, 32}));
}

}  // namespace
}  // namespace kvsim::internal
