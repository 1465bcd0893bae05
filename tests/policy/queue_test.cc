// The orders of the waiting queue. The values of Q1 came from SGLang 0.5.23's own code.
#include "engine/scene.h"

namespace kvsim::internal {
namespace {

class QueueTest : public Scene {
 protected:
  QueueTest() { cache.style = CacheStyle::kRadix; }

  // Caches X and Y, and gives the letters of `queue` in the order in which one pass offers them.
  std::string OrderUnder(const char* order, std::vector<Ask> queue) {
    struct Noting : AdmissionPolicy {
      explicit Noting(std::string& noted) : letters(noted) {}
      Verdict Admit(const Candidate& request, const EngineView& /*engine*/) override {
        if (request.id >= 2) letters += static_cast<char>('a' + request.id - 2);
        return Verdict::Admit();
      }
      std::string& letters;
    };
    std::string letters;
    SetPolicy([&] { return std::make_unique<Noting>(letters); });
    scheduler.queue_order = order;
    scheduler.max_num_batched_tokens = 100'000;
    for (Ask& ask : queue) ask.at = 5;
    queue.insert(queue.begin(), {{64, 1, 0, 'X'}, {48, 1, 0, 'Y'}});
    Play(queue);
    return letters;
  }

  static Ask Beginning(char text, std::int32_t shared, std::int32_t cap) {
    return {.prompt = shared + 8, .text = text, .shared = shared, .cap = cap};
  }

  const std::vector<Ask> q1 = {Beginning('Z', 40, 10), Beginning('Z', 40, 50),
                               Beginning('Y', 48, 20), Beginning('X', 64, 30),
                               Beginning('Y', 48, 40), Beginning(0, 0, 5)};
};

TEST_F(QueueTest, Q1EachOrderSortsOneQueue) {
  EXPECT_EQ(OrderUnder("fcfs", q1), "abcdef");
  EXPECT_EQ(OrderUnder("lpm", q1), "dceafb");
  EXPECT_EQ(OrderUnder("lof", q1), "bedcaf");
  EXPECT_EQ(OrderUnder("dfs-weight", q1), "cedabf");
}

TEST_F(QueueTest, WithoutAPrefixCacheOrdersByPrefixAreFirstComeFirstServed) {
  cache.prefix_caching = false;
  EXPECT_EQ(OrderUnder("lpm", q1), "abcdef");
  EXPECT_EQ(OrderUnder("dfs-weight", q1), "abcdef");
}

TEST_F(QueueTest, LongestPrefixDoesNotSortWhileMoreThan128Wait) {
  std::vector<Ask> queue = q1;
  queue.resize(128);
  EXPECT_EQ(OrderUnder("lpm", queue).substr(0, 3), "dce");
  queue.resize(129);
  EXPECT_EQ(OrderUnder("lpm", queue).substr(0, 3), "abc");
}

}  // namespace
}  // namespace kvsim::internal
