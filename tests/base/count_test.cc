#include "base/count.h"

#include <gtest/gtest.h>

#include <concepts>

namespace kvsim::internal {
namespace {

template <typename A, typename B>
constexpr int kWaysToMix =
    requires(A a, B b) { a + b; } + requires(A a, B b) { a - b; } + requires(A a, B b) { a += b; } +
    requires(A a, B b) { a < b; } + requires(A a, B b) { a >= b; } +
    requires(A a, B b) { a != b; } + std::convertible_to<A, B>;

TEST(CountTest, TwoUnitsDoNotMix) {
  EXPECT_EQ((kWaysToMix<TokenCount, TokenCount>), 7);
  EXPECT_EQ((kWaysToMix<TokenCount, BlockCount>), 0);
  EXPECT_EQ((kWaysToMix<ByteCount, SimTime>), 0);
}

TEST(CountTest, ASumKeepsItsUnit) {
  const auto sum = TokenCount(16) + 1 - TokenCount(2);
  EXPECT_EQ(sum, 15);
  EXPECT_EQ((kWaysToMix<decltype(sum), BlockCount>), 0);
}

}  // namespace
}  // namespace kvsim::internal
