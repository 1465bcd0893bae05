// Planning, preemption and settling under vLLM's rules.
#include "engine/scene.h"

namespace kvsim::internal {
namespace {

class SchedulingTest : public Scene {
 protected:
  void SetBudget(Tokens tokens) {
    scheduler.max_num_batched_tokens = scheduler.max_num_seqs = tokens;
  }
  void UsePriorities() { scheduler.queue_order = scheduler.victim = "priority"; }
};

TEST_F(SchedulingTest, AStepLastsByItsTokensAndItsContext) {
  config.step_time = {.base = 1000, .per_token = 10, .per_context_token = 1};
  EXPECT_EQ(Play({{20, 2}, {30, 2}}).Each(&StepRecord::duration),
            (Numbers{1000 + 500 + 50, 1000 + 20 + 52}));
}

TEST_F(SchedulingTest, RequestsStartInOrderOfArrivalAndThenOfRow) {
  scheduler.max_num_seqs = 1;
  EXPECT_EQ(Play({{8, 2, 1}, {8, 2, 0}, {8, 2, 0}, {8, 2, 50}}).Starts(), (Numbers{4, 0, 2, 50}));
}

TEST_F(SchedulingTest, APromptIsSplitByWhatTheRunningRequestsLeaveOfTheBudget) {
  SetBudget(50);
  const Played run = Play({{10, 3}, {120, 1}});
  EXPECT_EQ(run.Chunks(), (Numbers{10 + 40, 1 + 49, 1 + 31}));
  EXPECT_EQ(run.outcomes[1].first_token, 3 * kStep);
}

TEST_F(SchedulingTest, WithoutChunkedPrefillAPromptWaitsForRoomAndBlocksThoseBehindIt) {
  SetBudget(scheduler.max_model_len = 100);
  scheduler.chunked_prefill = false;
  EXPECT_EQ(Play({{60, 1}, {60, 1}, {10, 1}}).Chunks(), (Numbers{60, 70}));
}

TEST_F(SchedulingTest, TheThresholdCapsAPromptOnlyWhileItHasRivals) {
  scheduler.long_prefill_token_threshold = 30;
  EXPECT_EQ(Play({{100, 1}}).Chunks(), (Numbers{100}));
  EXPECT_EQ(Play({{100, 1}, {5, 1}}).Chunks(), (Numbers{35, 70}));
}

TEST_F(SchedulingTest, TheWholePromptMustFitUnlessThatCheckIsOff) {
  SetPool(10);
  SetBudget(32);
  const std::vector<Ask> asks = {{16, 3}, {150, 1}};
  EXPECT_EQ(Play(asks).Starts(), (Numbers{0, 3}));
  scheduler.reserve_full_isl = false;
  EXPECT_EQ(Play(asks).Starts(), (Numbers{0, 0}));
}

TEST_F(SchedulingTest, TheWatermarkHoldsOnlyWhileARequestRuns) {
  SetPool(9);
  scheduler.watermark = 0.3;  // of 10 blocks
  EXPECT_EQ(Play({{140, 1}}).Starts(), (Numbers{0}));
  EXPECT_EQ(Play({{16, 1}, {80, 1}}).Starts(), (Numbers{0, 0}));
  EXPECT_EQ(Play({{16, 1}, {81, 1}}).Starts(), (Numbers{0, 1}));
}

TEST_F(SchedulingTest, TheNewestIsPreemptedKeepsItsOutputAndGoesToTheFront) {
  SetPool(4);
  scheduler.max_num_seqs = 2;
  cache.prefix_caching = false;
  const Played run = Play({{32, 3}, {30, 2}, {8, 1}});
  EXPECT_EQ(run.Chunks(), (Numbers{62, 1, 1, 31 + 8}));
  EXPECT_EQ(run.Preemptions(), (Numbers{0, 1, 0}));
  EXPECT_EQ(run.outcomes[1].stalled, 2 * kStep);
  EXPECT_EQ(run.total.recomputed_tokens, 30);
  EXPECT_EQ(run.total.first_preemption->needed_by, 0);
}

TEST_F(SchedulingTest, APreemptedRequestHitsWhatIsLeftOfItsOwnBlocks) {
  SetPool(4);
  const Played run = Play({{32, 3}, {30, 2}});
  EXPECT_EQ(run.Chunks(), (Numbers{62, 1, 1, 31 - 16}));
  EXPECT_EQ(run.Hits(), (Numbers{0, 0}));
}

TEST_F(SchedulingTest, NobodyIsAdmittedInAPlanThatPreempts) {
  SetPool(5);
  UsePriorities();
  EXPECT_EQ(Play({{32, 3}, {40, 2}, {.at = 1, .priority = -1}}).Starts(), (Numbers{0, 0, 2}));
}

TEST_F(SchedulingTest, PriorityOrdersTheQueueLowestFirstAndThenByArrival) {
  scheduler.max_num_seqs = 1;
  const std::vector<Ask> asks = {{.priority = 2}, {.priority = 1}, {.priority = 1}, {}};
  EXPECT_EQ(Play(asks).Starts(), (Numbers{0, 1, 2, 3}));
  UsePriorities();
  EXPECT_EQ(Play(asks).Starts(), (Numbers{3, 1, 2, 0}));
}

TEST_F(SchedulingTest, AVictimByPriorityLeavesThePlanThatItWasAlreadyIn) {
  SetPool(4);
  UsePriorities();
  const Played run = Play({{.prompt = 20, .output = 5, .priority = 1}, {32, 2, 1}});
  EXPECT_EQ(run.Preemptions(), (Numbers{1, 0}));
  EXPECT_EQ(run.steps[2].scheduled_tokens, 1);
}

TEST_F(SchedulingTest, AsynchronousSchedulingSeesAnArrivalAStepLater) {
  EXPECT_EQ(Play({{8, 9}, {8, 1, 3}}).Starts(), (Numbers{0, 3}));
  scheduler.async_scheduling = true;
  EXPECT_EQ(Play({{8, 9}, {8, 1, 3}}).Starts(), (Numbers{0, 4}));
}

TEST_F(SchedulingTest, AsynchronousSchedulingHoldsAFinishingRequestThroughOneMorePlan) {
  EXPECT_EQ(Play({{8, 1}, {8, 3}}).Each(&StepRecord::running), (Numbers{2, 1, 1}));
  scheduler.async_scheduling = true;
  const Played run = Play({{8, 1}, {8, 3}});
  EXPECT_EQ(run.Each(&StepRecord::running), (Numbers{2, 2, 1}));
  EXPECT_EQ(run.Chunks(), (Numbers{16, 1, 1}));
}

TEST_F(SchedulingTest, ATokenOwedToAPreemptedRequestIsDeliveredAndCanFinishIt) {
  SetPool(4);
  scheduler.async_scheduling = true;
  const Played run = Play({{32, 2}, {30, 1}});
  EXPECT_EQ(run.Preemptions(), (Numbers{0, 1}));
  EXPECT_EQ(run.outcomes[1].finish, kStep);
  EXPECT_EQ(run.total.recomputed_tokens, 0);
}

TEST_F(SchedulingTest, WithPrefillFirstDecodersStallWhileAPromptIsComputed) {
  SetBudget(50);
  scheduler.batching = Batching::kPrefillFirst;
  EXPECT_EQ(Play({{10, 3}, {70, 2, 1}}).Chunks(), (Numbers{10, 50, 20, 2, 1}));
}

TEST_F(SchedulingTest, SettingsWithWhichVllmWouldNotStartSayWhatToChange) {
  const EngineConfig sound = config;
  const auto expect_refusal = [&](const char* words) {
    EXPECT_THAT(Failure({{}}), testing::HasSubstr(words));
    config = sound;
  };
  SetPool(4);
  scheduler.max_model_len = 65;
  expect_refusal("needs 5 blocks and the pool has 4");
  scheduler.max_num_batched_tokens = 1023;
  expect_refusal("is under --max-num-seqs (1024)");
  scheduler.chunked_prefill = false;
  expect_refusal("without chunked prefill");
  cache.retention_interval = 32;
  expect_refusal("needs sliding or state layers");
  SetLayers({{Retention::kSliding, 32}});
  cache.retention_interval = 24;
  expect_refusal("must be a multiple of 16");
  SetLayers({{Retention::kChunked, 24}});
  expect_refusal("divides the chunk (24)");
}

}  // namespace
}  // namespace kvsim::internal
