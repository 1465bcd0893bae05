#include <gtest/gtest.h>

#include "engine/core/sampler.h"
#include "engine/fast_forward/accepted_drafts.h"
#include "engine/scene.h"

namespace kvsim::internal {
namespace {

class SpeculationTest : public Scene {
 protected:
  void Speculate(Tokens drafts, double acceptance_length, bool has_model = true) {
    cache.speculation = {drafts, has_model ? drafts : 0, has_model};
    config.acceptance_length = acceptance_length;
    for (GroupKind& kind : cache.paging.kinds) {
      if (kind.retention == Retention::kState) kind.spare_blocks = drafts;
    }
  }
};

TEST_F(SpeculationTest, AVerifyingStepComputesEveryDraftAndKeepsTheAcceptedOnes) {
  Speculate(3, 2.5);
  // The prefill gives 1 token, and the steps after it 2, 3, 2 and 3.
  const Played played = Play({{.prompt = 10, .output = 11}});
  EXPECT_EQ(played.Chunks(), (Numbers{10, 4, 4, 4, 4}));
  EXPECT_EQ(played.Each(kLogical), (Numbers{10, 14, 16, 19, 21}));
}

TEST_F(SpeculationTest, TheLastStepGivesOnlyWhatIsStillOwed) {
  Speculate(3, 4);
  EXPECT_EQ(Play({{.prompt = 10, .output = 7}}).Each(&Outcome::output_tokens), Numbers{7});
}

TEST_F(SpeculationTest, ADraftModelsLookaheadIsReservedAndAnNgramHasNone) {
  Speculate(3, 1);
  EXPECT_EQ(Play({{.prompt = 14}}).Each(kReserved), Numbers{16});
  Speculate(3, 1, /*has_model=*/false);
  EXPECT_EQ(Play({{.prompt = 14}}).Each(kReserved), Numbers{0});
}

TEST_F(SpeculationTest, AStateKeepsOneSpareBlockForEachDraft) {
  SetLayers({{Retention::kState}});
  Speculate(2, 1);
  EXPECT_EQ(Play({{.prompt = 5}}).Each(kAllocated), Numbers{3 * 16});
}

TEST_F(SpeculationTest, UnderADraftModelABlockIsSharedOnlyIfTheNextTokenIsToo) {
  const std::vector<Ask> asks = {{.prompt = 40, .text = 'A', .shared = 32},
                                 {.prompt = 40, .at = 5, .text = 'A', .shared = 32}};
  Speculate(1, 1);
  EXPECT_EQ(Play(asks).Hits(), (Numbers{0, 16}));
  Speculate(1, 1, /*has_model=*/false);
  EXPECT_EQ(Play(asks).Hits(), (Numbers{0, 32}));
}

TEST_F(SpeculationTest, APromptWithOneTokenLeftIsPaddedWithDraftsThatAreNeverAccepted) {
  Speculate(3, 4, /*has_model=*/false);
  const Played played =
      Play({{.prompt = 17, .text = 'A'}, {.prompt = 17, .output = 2, .at = 5, .text = 'A'}});
  EXPECT_EQ(played.Chunks(), (Numbers{17, 4, 4}));
}

TEST_F(SpeculationTest, AnAsynchronousEnginePlansOneStepThatTurnsOutNotToBeNeeded) {
  Speculate(3, 4);
  scheduler.async_scheduling = true;
  const Played played = Play({{.prompt = 10, .output = 5}});
  EXPECT_EQ(played.Chunks(), (Numbers{10, 4, 4}));
  EXPECT_EQ(played.outcomes[0].finish, 2 * kStep);
}

TEST_F(SpeculationTest, TheAcceptanceLengthCannotPassTheDrafts) {
  Speculate(2, 3.5);
  EXPECT_THAT(Failure({{}}), testing::HasSubstr("--acceptance-length must be from 1 to 3"));
}

TEST(AcceptedDraftsTest, SumsWhatEachRequestWouldGetAlone) {
  for (const double length : {1.0, 1.5, 2.378, 3.999, 4.0}) {
    EngineConfig config = {.acceptance_length = length};
    config.cache.speculation.drafts = 3;
    const Sampler sampler(config);
    const Numbers verified = {0, 1, 7, 499, 1234};
    AcceptedDrafts sum(sampler);
    for (const std::int64_t steps : verified) sum.Add(steps, /*round=*/50, {1, steps});
    constexpr std::int64_t kRounds = 1100;
    Numbers totals(kRounds + 1 + kStepsInStride);
    sum.Accumulate(/*first=*/50, kRounds + 1, /*start=*/9, totals.data());
    EXPECT_EQ(totals[0], 9);
    for (std::int64_t round = 0; round < kRounds; ++round) {
      Lengths expected;
      for (const std::int64_t steps : verified)
        expected += Lengths{1, steps} * (sampler.Decode(steps + round, 1).accepted - 1);
      ASSERT_EQ(sum.In(50 + round), expected) << length << " in round " << round;
      ASSERT_EQ(totals[round + 1] - totals[round], expected.computed);
    }
  }
}

}  // namespace
}  // namespace kvsim::internal
