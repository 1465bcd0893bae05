#include "study/fit/search.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <functional>
#include <set>

namespace kvsim::internal {
namespace {

constexpr Dial kPoolDial = {.safest = 1e9, .boldest = 1, .start = 1000};
constexpr Dial kLoadDial = {.safest = 0.001, .boldest = 1000, .start = 1, .whole = false};

std::optional<Edge> FindEdge(const Dial& dial, const std::function<bool(double)>& passes) {
  Tried tried;
  while (const std::optional<double> next = NextToTry(dial, tried)) tried[*next] = passes(*next);
  return EdgeIn(dial, tried);
}

TEST(SearchTest, FindsEveryThresholdToTheBlock) {
  for (const double least : {2.0, 3.0, 257.0, 999.0, 1000.0, 1001.0, 123456789.0, 1e9}) {
    const Edge edge = FindEdge(kPoolDial, [&](double n) { return n >= least; }).value_or(Edge());
    EXPECT_EQ(edge.passes, least);
    EXPECT_EQ(edge.fails, least - 1);
  }
}

TEST(SearchTest, FindsALoadToThreeDigits) {
  for (const auto& [most, passes, fails] :
       {std::tuple(1.2345, 1.23, 1.24), {0.09999, 0.0999, 0.1}, {10.05, 10.0, 10.1}}) {
    const double limit = most;
    const Edge edge = FindEdge(kLoadDial, [&](double x) { return x <= limit; }).value_or(Edge());
    EXPECT_EQ(edge.passes, passes);
    EXPECT_EQ(edge.fails, fails);
  }
}

TEST(SearchTest, TheEndOfTheDialHasNoWorseValue) {
  const Edge edge = FindEdge(kLoadDial, [](double) { return true; }).value_or(Edge());
  EXPECT_EQ(edge.passes, 1000);
  EXPECT_FALSE(edge.fails);
}

TEST(SearchTest, GivesUpInFewTriesIfNothingPasses) {
  std::set<double> tried;
  EXPECT_FALSE(FindEdge(kPoolDial, [&](double n) {
    tried.insert(n);
    return false;
  }));
  EXPECT_LT(tried.size(), 20);
  EXPECT_TRUE(tried.contains(1e9));
}

TEST(SearchTest, FindsAPassingRangeOnTheBoldSideOfTheStart) {
  const auto passes = [](double n) { return 40 <= n && n <= 100; };
  EXPECT_EQ(FindEdge(kPoolDial, passes).value_or(Edge()).passes, 40);
}

TEST(SearchTest, TheSafeSideStartsOneNotchAway) {
  EXPECT_THAT(SafeSide(kPoolDial, 100), testing::ElementsAre(101, 102, 105, 110, 125));
  EXPECT_THAT(SafeSide(kLoadDial, 1),
              testing::ElementsAre(0.999, 0.998, 0.995, 0.99, 0.98, 0.952, 0.909, 0.8));
  EXPECT_THAT(SafeSide(kPoolDial, 1e9), testing::IsEmpty());
}

}  // namespace
}  // namespace kvsim::internal
