// LightLLM 1.2.0's future peak. The values of L1-3 came from its own code.
#include "policy/admission/lightllm.h"

#include "engine/scene.h"
#include "policy/staged_engine.h"

namespace kvsim::internal {
namespace {

class LightllmTest : public Scene {
 protected:
  LightllmTest() {
    scheduler.admission = "lightllm";
    scheduler.batching = Batching::kPrefillFirst;
  }

  void ExpectShortOutputs() {
    for (int i = 0; i < 200; ++i) policy.OnFinish(Asking(1, 1, 1), StagedEngine(1, 1));
    ASSERT_EQ(policy.expected_output(), 64);
  }

  // The peak with `next` beside `running`, and whether `next` is admitted.
  std::pair<Tokens, bool> Pass(Tokens pool, const RequestView& running, const RequestView& next) {
    StagedEngine engine(pool, 1);
    engine.AddDecoding(running);
    policy.BeginPass(engine);
    const Tokens peak = policy.FuturePeak(next, engine);
    return {peak, engine.Offer(policy, next)};
  }

  LightllmAdmission policy;
};

TEST_F(LightllmTest, L1ThePeakMustBeBelowThePool) {
  const std::vector<Ask> asks = {{.prompt = 100, .cap = 400}, {.prompt = 300, .cap = 100}};
  SetPool(636, 1);
  EXPECT_EQ(Play(asks).Starts(), (Numbers{0, 1}));
  SetPool(637, 1);
  EXPECT_EQ(Play(asks).Starts(), (Numbers{0, 0}));
}

TEST_F(LightllmTest, L2OutputsCountForWhatFinishedRequestsSuggest) {
  EXPECT_EQ(Pass(2000, Asking(500, 1000, 100), Asking(200, 1000)), std::pair(Tokens{2636}, false));
  ExpectShortOutputs();
  EXPECT_EQ(Pass(2000, Asking(500, 1000, 100), Asking(200, 1000)), std::pair(Tokens{856}, true));
}

TEST_F(LightllmTest, L3ABusyPoolCountsOutputsAtTheirCaps) {
  ExpectShortOutputs();
  EXPECT_EQ(Pass(2000, Asking(1601, 300, 100), Asking(50, 300)), std::pair(Tokens{2187}, false));
  EXPECT_EQ(Pass(2001, Asking(1601, 300, 100), Asking(50, 300)), std::pair(Tokens{1807}, true));
}

TEST_F(LightllmTest, TheExpectedOutputIsAMovingAverageWithAFallingWeight) {
  Numbers expected;
  for (const Tokens output : {100, 100, 10}) {
    policy.OnFinish(Asking(1, 1000, output), StagedEngine(1, 1));
    expected.push_back(policy.expected_output());
  }
  EXPECT_EQ(expected, (Numbers{1074, 684, 485}));
}

TEST_F(LightllmTest, APausedRequestResumesOnlyAtEveryHundredthStep) {
  RequestView paused = Asking(100, 200, 50);
  paused.preemptions = 1;
  StagedEngine engine(1000, 1);
  engine.AddDecoding(Asking(100, 200, 50));
  engine.decoded = 199;
  EXPECT_FALSE(engine.Offer(policy, paused));
  engine.decoded = 200;
  EXPECT_TRUE(engine.Offer(policy, paused));
}

}  // namespace
}  // namespace kvsim::internal
