// The contiguous baselines of the PagedAttention paper. The values were worked by hand.
#include "engine/scene.h"

namespace kvsim::internal {
namespace {

class OrcaTest : public Scene {
 protected:
  OrcaTest() {
    cache.prefix_caching = false;
    scheduler.admission = "orca-oracle";
  }
};

TEST_F(OrcaTest, O1ARegionIsAPowerOfTwoThatHoldsTheReservedOutput) {
  SetPool(256);
  scheduler.max_model_len = 2048;
  for (const auto& [admission, blocks] :
       {std::pair("orca-oracle", 8), {"orca-pow2", 16}, {"orca-max", 128}}) {
    scheduler.admission = admission;
    const StepRecord first = Play(std::vector<Ask>(40, {100, 25})).steps[0];
    EXPECT_EQ(first.running, 256 / blocks) << admission;
    EXPECT_EQ(first.ledger[kReserved], first.running * (blocks - 7) * 16) << admission;
  }
}

TEST_F(OrcaTest, O2FreeRegionsHelpALargerRequestOnlyIfTheyAreBuddies) {
  SetPool(32);
  const Ask quick = {100, 2};
  const Ask slow = {100, 20};
  const Ask large = {200, 1};
  const Played apart = Play({quick, slow, quick, slow, large});
  EXPECT_EQ(apart.steps[2].ledger[kFree], 16 * 16);
  EXPECT_EQ(apart.Starts()[4], 20);
  EXPECT_EQ(Play({quick, quick, slow, slow, large}).Starts()[4], 2);
}

TEST_F(OrcaTest, APoolIsCutIntoFallingPowersOfTwo) {
  SetPool(8 + 4 + 1);
  EXPECT_EQ(Play({{60, 1}, {10, 1}, {120, 1}, {10, 1}}).Starts(), (Numbers{0, 0, 0, 1}));
}

TEST_F(OrcaTest, ARequestThatNoRegionCanHoldIsRejectedOnArrival) {
  SetPool(15);
  const Played run = Play({{10, 1}, {130, 1, 50}});
  EXPECT_EQ(run.Fates(), (Words{"finished", "rejected pool"}));
  EXPECT_EQ(run.total.end, kStep);
}

}  // namespace
}  // namespace kvsim::internal
