// How requests are sent, turned away, cut short and given up, and how a stuck run ends.
#include "engine/scene.h"

namespace kvsim::internal {
namespace {

using testing::HasSubstr;

class EndingTest : public Scene {
 protected:
  using Rule = std::function<Verdict(const Candidate&, const EngineView&)>;

  void SetRule(const Rule& rule) {
    struct ByRule : AdmissionPolicy {
      explicit ByRule(Rule given) : rule(std::move(given)) {}
      Verdict Admit(const Candidate& request, const EngineView& engine) override {
        return rule(request, engine);
      }
      Rule rule;
    };
    SetPolicy([=] { return std::make_unique<ByRule>(rule); });
  }
  void Always(Verdict verdict) {
    SetRule([=](const Candidate&, const EngineView&) { return verdict; });
  }
};

TEST_F(EndingTest, TheLengthLimitRejectsAPromptThatFillsItAndCutsAnOutput) {
  scheduler.max_model_len = 50;
  const Played run = Play({{50, 1}, {49, 1}, {40, 11}});
  EXPECT_EQ(run.Fates(), (Words{"rejected max_model_len", "finished", "truncated max_model_len"}));
  EXPECT_EQ(run.Each(&Outcome::output_tokens), (Numbers{0, 1, 10}));
  EXPECT_EQ(run.Starts(), (Numbers{-1, 0, 0}));
}

TEST_F(EndingTest, ARowsOwnCapComesBeforeTheClientsDefault) {
  config.clients.max_tokens = 5;
  const Played run = Play({{8, 9}, {.output = 9, .cap = 7}, {.output = 9, .cap = 9}});
  EXPECT_EQ(run.Each(&Outcome::output_tokens), (Numbers{5, 7, 9}));
  EXPECT_EQ(run.Fates(), (Words{"truncated max_tokens", "truncated max_tokens", "finished"}));
}

TEST_F(EndingTest, AClientThatGivesUpFreesItsBlocksAndItsPlaceInTheQueue) {
  scheduler.max_num_seqs = 1;
  config.clients.timeout = 5 * kStep;
  const Played run = Play({{8, 100}, {8, 1}, {8, 3, 3}});
  EXPECT_EQ(run.Fates(), (Words{"timed_out timeout", "timed_out timeout", "finished"}));
  EXPECT_EQ(run.Each(&Outcome::output_tokens), (Numbers{5, 0, 3}));
  EXPECT_EQ(run.Starts(), (Numbers{0, -1, 5}));
}

TEST_F(EndingTest, ALastTokenThatComesAfterTheDeadlineIsTooLate) {
  config.clients.timeout = 5 * kStep - 1;
  EXPECT_EQ(Play({{8, 4}, {8, 5}}).Fates(), (Words{"finished", "timed_out timeout"}));
}

TEST_F(EndingTest, AClosedLoopClientSendsWhenItsLastRequestHasEnded) {
  config.clients = {.max_concurrency = 2, .ignore_arrival_times = true};
  EXPECT_EQ(Play({{8, 3}, {8, 9, 70}, {8, 2, 80}, {8, 1, 90}}).Starts(), (Numbers{0, 0, 3, 5}));
}

TEST_F(EndingTest, AClientThatGivesUpSendsItsNextWhileOthersOnlyDecode) {
  config.clients = {.max_concurrency = 2, .timeout = 20 * kStep};
  EXPECT_EQ(Play({{1, 100}, {1, 100, 10}, {1, 1, 10}}).Starts(), (Numbers{0, 10, 21}));
}

TEST_F(EndingTest, ADependentRequestIsSentADelayAfterTheOneItFollows) {
  Trace trace = TraceOf({{8, 3}, {8, 1}});
  trace.dependencies = {{.request = 1, .after = 0, .delay = 4 * kStep}};
  EXPECT_EQ(Play(trace).outcomes[1].arrival, 7 * kStep);
}

TEST_F(EndingTest, APolicyCanShedSkipAndDefer) {
  SetRule([](const Candidate& request, const EngineView& engine) {
    if (request.id == 0) return Verdict::Reject();
    if (request.id == 1) return Verdict::TooLarge();
    if (request.id == 2 && engine.steps() < 2) return Verdict::Skip();
    if (request.id == 4 && engine.steps() < 5) return Verdict::Defer();
    return Verdict::Admit();
  });
  const Played run = Play({{}, {}, {}, {8, 9}, {}, {}});
  EXPECT_EQ(run.Starts(), (Numbers{-1, -1, 2, 0, 5, 5}));
  EXPECT_EQ(run.Fates()[0], "rejected policy");
  EXPECT_EQ(run.Fates()[1], "rejected pool");
}

TEST_F(EndingTest, APolicyCanWakeAnIdleEngine) {
  SetRule([](const Candidate&, const EngineView& engine) {
    return engine.now() < 7 * kStep ? Verdict::DeferUntil(7 * kStep) : Verdict::Admit();
  });
  EXPECT_EQ(Play({{}}).Starts(), (Numbers{7}));
}

TEST_F(EndingTest, APolicySeesTheCapAndNotTheTrueLength) {
  std::vector<Candidate> seen;
  SetRule([&](const Candidate& request, const EngineView&) {
    seen.push_back(request);
    return Verdict::Admit();
  });
  scheduler.max_model_len = 100;
  Play({{30, 5}, {.prompt = 30, .output = 5, .cap = 20}});
  ASSERT_EQ(seen.size(), 2U);
  EXPECT_EQ(seen[0].max_tokens, 70);
  EXPECT_EQ(seen[1].max_tokens, 20);
  EXPECT_FALSE(seen[0].true_output);
}

TEST_F(EndingTest, BlocksTakenAheadAreReservedUntilTheTableGrowsIntoThem) {
  Always(Verdict::Admit(/*reserve=*/3));
  const Played run = Play({{16, 2}});
  EXPECT_EQ(run.Each(kReserved), (Numbers{32, 16}));
  EXPECT_EQ(run.Each(kAllocated), (Numbers{48, 48}));
}

TEST_F(EndingTest, AdmittingWhatCannotFitIsAnError) {
  SetPool(4);
  Always(Verdict::Admit());
  EXPECT_THAT(Failure({{40, 1}, {20, 1}}),
              HasSubstr("\"mine\" admitted request 1, which needs 2 blocks while 1 are"));
  Always(Verdict::Admit(/*reserve=*/5));
  EXPECT_THAT(Failure({{}}), HasSubstr("needs 5 blocks while 4 are"));
}

TEST_F(EndingTest, NeverAdmittingIsAnErrorThatNamesTheRequest) {
  for (const bool async : {false, true}) {
    scheduler.async_scheduling = async;
    for (const Verdict& verdict : {Verdict::Defer(), Verdict::Skip(), Verdict::DeferUntil(0)}) {
      Always(verdict);
      EXPECT_THAT(Failure({{40, 1}}), HasSubstr("request 0 (40 tokens) can make no progress"));
    }
  }
}

TEST_F(EndingTest, PuttingOffForEverIsAnError) {
  SetRule([](const Candidate&, const EngineView& e) { return Verdict::DeferUntil(e.now() + 1); });
  EXPECT_THAT(Failure({{}}), HasSubstr("never admits it"));
}

TEST_F(EndingTest, ATimeoutEndsARequestThatIsNeverAdmitted) {
  Always(Verdict::Defer());
  config.clients.timeout = kSecond;
  const Played run = Play({{}});
  EXPECT_EQ(run.Fates(), (Words{"timed_out timeout"}));
  EXPECT_EQ(run.total.end, kSecond);
}

// vLLM starts with two blocks for a state, but asynchronous prefill holds three.
TEST_F(EndingTest, ALoneRequestThatWouldPreemptItselfForEverWaitsForItsOpenStep) {
  SetLayers({{Retention::kState}});
  cache.blocks = 1 + 2;
  scheduler.async_scheduling = true;
  scheduler.max_num_seqs = scheduler.max_num_batched_tokens = 16;
  EXPECT_EQ(Play({{100, 1}}).Fates(), Words{"finished"});
  scheduler.admission = "trtllm-no-evict";
  EXPECT_EQ(Play({{100, 1}}).Preemptions(), Numbers{0});
}

}  // namespace
}  // namespace kvsim::internal
