// SGLang 0.5.23's admission and retraction. The values of S1-5 and R1-2 came from its own code.
#include "policy/admission/sglang.h"

#include "engine/scene.h"
#include "policy/staged_engine.h"

namespace kvsim::internal {
namespace {

class SglangTest : public Scene {
 protected:
  SglangTest() {
    scheduler.admission = "sglang";
    scheduler.victim = "least-generated";
    scheduler.batching = Batching::kPrefillFirst;
    cache.style = CacheStyle::kRadix;
  }

  // Admits whatever fits, so as to fill the pool, and notes the ratio after each retraction.
  void FillThePool() {
    struct Filling : AdmissionPolicy {
      explicit Filling(std::vector<double>& noted) : ratios(noted) {}
      Verdict Admit(const Candidate& request, const EngineView& engine) override {
        return request.prompt_need <= engine.available() ? Verdict::Admit() : Verdict::Defer();
      }
      void OnPreempt(const RequestView& request, const EngineView& engine) override {
        sglang.OnPreempt(request, engine);
        ratios.push_back(sglang.Ratio(engine));
      }
      SglangAdmission sglang;
      std::vector<double>& ratios;
    };
    SetPolicy([&] { return std::make_unique<Filling>(ratios); });
  }

  static const StepRecord& FirstRetraction(const Played& run) {
    return run.steps.at(run.total.first_preemption.value().step);
  }

  SglangAdmission policy;
  std::vector<double> ratios;
};

TEST_F(SglangTest, S1TheTestIsStrictAndNobodyOvertakes) {
  StagedEngine engine(1000, 1);
  EXPECT_TRUE(engine.Offer(policy, Asking(300, 200)));
  EXPECT_EQ(policy.Budget(engine), 499);
  EXPECT_FALSE(engine.Offer(policy, Asking(290, 208)));
  EXPECT_TRUE(engine.Offer(policy, Asking(290, 207)));
  EXPECT_EQ(policy.Budget(engine), 1);

  SetPool(1000, 1);
  const auto starts = [&](std::int32_t cap) {
    return Play({{.prompt = 300, .cap = 200}, {.prompt = 290, .cap = cap}, {.cap = 1}}).Starts();
  };
  EXPECT_EQ(starts(208), (Numbers{0, 1, 1}));
  EXPECT_EQ(starts(207), (Numbers{0, 0, 1}));
}

TEST_F(SglangTest, S2RunningRequestsCountForTheRatioOfWhatTheyMayStillGenerate) {
  const auto budgets = [&](std::int64_t decoded, bool ignore_eos) {
    StagedEngine engine(1024, 16);
    engine.decoded = decoded;
    engine.settings.clients.ignore_eos = ignore_eos;
    engine.AddDecoding(Asking(200, 600, 100));
    std::vector<double> seen = {policy.Budget(engine)};
    while (seen.size() < 3 && engine.Offer(policy, Asking(100, 200))) {
      seen.push_back(policy.Budget(engine));
    }
    return seen;
  };
  const auto are = [](const std::vector<double>& values) {
    return testing::Pointwise(testing::DoubleNear(1e-9), values);
  };
  EXPECT_THAT(budgets(0, false), are({370, 42}));
  EXPECT_THAT(budgets(600, false), are({671, 343, 15}));
  EXPECT_THAT(budgets(0, true), are({220}));
}

TEST_F(SglangTest, S3AChunkedPromptIsChargedItsOutputWithItsLastChunk) {
  StagedEngine engine(8192, 16);
  EXPECT_TRUE(engine.Offer(policy, Asking(1000, 7000), 0, 512));
  EXPECT_EQ(policy.Budget(engine), 7664);
  engine.PlanChunk(488);
  EXPECT_EQ(policy.Budget(engine), 3072);
  EXPECT_TRUE(engine.Offer(policy, Asking(10, 10)));
  EXPECT_EQ(policy.Budget(engine), 3030);

  SetPool(512);
  scheduler.max_num_batched_tokens = 512;
  EXPECT_EQ(Play({{.prompt = 1000, .cap = 7000}, {.prompt = 10, .cap = 10}}).Chunks(),
            (Numbers{512, 488 + 10}));
}

TEST_F(SglangTest, S4ALockedHitNoLongerCountsAsRoom) {
  StagedEngine engine(512, 16);
  EXPECT_FALSE(engine.Offer(policy, Asking(324, 172), 256));
  EXPECT_TRUE(engine.Offer(policy, Asking(324, 171), 256));
  EXPECT_EQ(policy.Budget(engine), -11);
}

TEST_F(SglangTest, S5AReturningRequestIsTestedForWhatIsLeftButChargedItsWholeCap) {
  EXPECT_FALSE(StagedEngine(901, 1).Offer(policy, Asking(100, 800, 700)));
  EXPECT_TRUE(StagedEngine(902, 1).Offer(policy, Asking(100, 800, 700)));
  StagedEngine engine(1000, 1);
  EXPECT_TRUE(engine.Offer(policy, Asking(100, 800, 700)));
  EXPECT_EQ(policy.Budget(engine), 1000 - 1601);
}

TEST_F(SglangTest, TheRatioFallsToItsFloorIn600DecodeStepsAndIsResetWhenIdle) {
  StagedEngine engine(1000, 1);
  for (const auto& [steps, ratio] : {std::pair(0, 0.7), {300, 0.399}, {600, 0.098}, {900, 0.098}}) {
    engine.decoded = steps;
    EXPECT_NEAR(policy.Ratio(engine), ratio, 1e-12);
  }
  policy.OnFinish({}, engine);
  EXPECT_EQ(policy.Ratio(engine), 0.7);
}

// The budget is 900 - 0.7 x 799 = 341 at first, and would pass the 390 needed within 150 steps.
TEST_F(SglangTest, AFullPassIsNotTriedAgainUntilARequestEnds) {
  SetPool(1000, 1);
  const auto start = [&](std::int64_t at) {
    return Play({{.prompt = 100, .output = 300, .cap = 800}, {.prompt = 189, .at = at, .cap = 200}})
        .Starts()[1];
  };
  EXPECT_EQ(start(1), 300);
  EXPECT_EQ(start(200), 200);
}

TEST_F(SglangTest, R1TheShortestOutputAndThenTheLongestPromptIsRetracted) {
  SetPool(448 / 16);
  FillThePool();
  const Played run = Play({{.prompt = 96, .output = 52, .cap = 200},
                           {.prompt = 160, .output = 20, .at = 33, .cap = 200},
                           {.prompt = 112, .output = 20, .at = 33, .cap = 200}});
  EXPECT_EQ(run.Preemptions(), (Numbers{0, 1, 0}));
  EXPECT_EQ(ratios, std::vector{106.0 / 401});
}

// SGLang aborts a lone A(96, 200) that has filled 128 tokens at g = 33. No request gets that far,
// as its cap is cut on arrival to 128 - 96 - 16 - 1.
TEST_F(SglangTest, R3ALoneRequestIsCutBeforeItCanOutgrowThePool) {
  SetPool(128 / 16);
  const Played run = Play({{.prompt = 96, .output = 200, .cap = 200}});
  EXPECT_EQ(run.Fates(), (Words{"truncated pool"}));
  EXPECT_EQ(run.outcomes[0].output_tokens, 15);
  EXPECT_EQ(run.total.preemptions, 0);
}

TEST_F(SglangTest, ARetractedRequestGoesToTheBackEvenWithNothingCached) {
  SetPool(4);
  FillThePool();
  scheduler.max_num_seqs = 2;
  cache.prefix_caching = false;
  const Played run = Play({{30, 9}, {31, 9}, {8, 1}});
  EXPECT_EQ(run.Preemptions(), (Numbers{0, 1, 0}));
  EXPECT_EQ(run.Starts(), (Numbers{0, 0, 3}));
}

TEST_F(SglangTest, WithoutChunkingAPromptMayUseABudgetThatIsNotWholeBlocks) {
  scheduler.chunked_prefill = false;
  scheduler.max_num_batched_tokens = scheduler.max_model_len = 45;
  EXPECT_EQ(Play({{40, 1}}).Chunks(), (Numbers{40}));
}

}  // namespace
}  // namespace kvsim::internal
