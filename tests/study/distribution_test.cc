#include "study/run/distribution.h"

#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>
#include <vector>

#include "base/random.h"

namespace kvsim::internal {
namespace {

std::optional<Distribution> Describe(std::vector<double> values) { return DistributionOf(values); }

TEST(DistributionTest, PercentilesLieBetweenNeighbours) {
  const Distribution times = Describe({100, 0}).value();
  EXPECT_THAT(times.percentiles, testing::ElementsAre(50, 90, 99));
  EXPECT_EQ(times.mean, 50);
  EXPECT_EQ(times.max, 100);
  EXPECT_FALSE(Describe({}));
}

TEST(DistributionTest, EqualsSorting) {
  Random random(1);
  for (int trial = 0; trial < 300; ++trial) {
    std::vector<double> values(random.Between(1, 400));
    const double zeros = random.Fraction() * random.Fraction();
    const double octaves = 62 * random.Fraction() * random.Fraction();
    for (double& value : values) {
      value = random.Chance(zeros) ? 0 : std::round(std::exp2(octaves * random.Fraction())) / 4;
    }
    const Distribution found = Describe(values).value();
    std::ranges::sort(values);
    for (const auto& [i, percent] : {std::pair(0, 50), {1, 90}, {2, 99}}) {
      const double rank = static_cast<double>((values.size() - 1) * percent) / 100;
      const double low = values[static_cast<std::size_t>(rank)];
      const double high = values[static_cast<std::size_t>(std::ceil(rank))];
      ASSERT_NEAR(found.percentiles[i], std::lerp(low, high, rank - std::floor(rank)),
                  high * 1e-12);
    }
  }
}

}  // namespace
}  // namespace kvsim::internal
