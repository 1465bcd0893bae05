#include "base/sliding_vector.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <random>
#include <vector>

namespace kvsim::internal {
namespace {

TEST(SlidingVectorTest, ErasingTheFirstItemMovesNoOther) {
  SlidingVector<int> items;
  for (int item = 0; item < 100; ++item) items.push_back(item);
  const int* last = &items.back();
  items.erase(items.begin());
  EXPECT_EQ(items.front(), 1);
  EXPECT_EQ(&items.back(), last);
}

TEST(SlidingVectorTest, HoldsWhatAVectorWould) {
  std::mt19937 draw(1);
  SlidingVector<int> items;
  std::vector<int> expected;
  for (int step = 0; step < 3000; ++step) {
    const int at = static_cast<int>(draw() % (expected.size() + 1));
    if (draw() % 5 < (step < 1000 ? 4U : 2U)) {
      items.insert(items.begin() + at, step);
      expected.insert(expected.begin() + at, step);
    } else {
      const int end = std::min(at + static_cast<int>(draw() % 4), static_cast<int>(items.size()));
      items.erase(items.begin() + at, items.begin() + end);
      expected.erase(expected.begin() + at, expected.begin() + end);
    }
    ASSERT_EQ(std::vector<int>(items.begin(), items.end()), expected) << "at step " << step;
    ASSERT_EQ(items.empty(), expected.empty());
  }
}

}  // namespace
}  // namespace kvsim::internal
