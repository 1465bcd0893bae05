// TensorRT-LLM's capacity schedulers. The values were worked by hand from its source.
#include "engine/scene.h"

namespace kvsim::internal {
namespace {

class TrtllmTest : public Scene {
 protected:
  TrtllmTest() {
    SetPool(10, 32);
    cache.style = CacheStyle::kComputed;
  }

  Numbers StartsUnder(const char* admission, const std::vector<Ask>& asks) {
    scheduler.admission = admission;
    return Play(asks).Starts();
  }
};

TEST_F(TrtllmTest, T1NoEvictCountsEveryRequestAtItsCapAndMaxUtilizationAtItsPrompt) {
  std::vector<Ask> asks = {
      {.prompt = 100, .cap = 60}, {.prompt = 100, .cap = 61}, {.prompt = 10, .cap = 10}};
  EXPECT_EQ(StartsUnder("trtllm-no-evict", asks), (Numbers{0, 1, 1}));
  EXPECT_EQ(StartsUnder("static-batch", asks), (Numbers{0, 1, 1}));
  EXPECT_EQ(StartsUnder("trtllm-max-utilization", asks), (Numbers{0, 0, 0}));
  asks[1].cap = 60;
  EXPECT_EQ(StartsUnder("trtllm-no-evict", asks), (Numbers{0, 0, 1}));
  EXPECT_EQ(StartsUnder("static-batch", asks), (Numbers{0, 0, 1}));
}

TEST_F(TrtllmTest, T2BlocksThatAnotherRequestHoldsEarnCredit) {
  std::vector<Ask> asks = {{.prompt = 128, .output = 9, .text = 'A', .cap = 64},
                           {.prompt = 160, .at = 2, .text = 'A', .cap = 32}};
  EXPECT_EQ(StartsUnder("trtllm-no-evict", asks), (Numbers{0, 2}));
  EXPECT_EQ(StartsUnder("static-batch", asks), (Numbers{0, 9}));
  asks[1].text = 'B';
  EXPECT_EQ(StartsUnder("trtllm-no-evict", asks), (Numbers{0, 9}));
  EXPECT_EQ(StartsUnder("static-batch", asks), (Numbers{0, 9}));
}

// In each, the requests hold 64, 64 and 40 tokens, or 40 and 64, when step 5 is planned.
TEST_F(TrtllmTest, T3MaxUtilizationPausesTheLastStartedWhichMayBeTheOneInNeed) {
  scheduler.admission = "trtllm-max-utilization";
  SetPool(6);
  const Played three = Play({{60, 7}, {60, 7}, {36, 7}});
  EXPECT_EQ(three.Preemptions(), (Numbers{0, 0, 1}));
  EXPECT_EQ(three.total.first_preemption->step, 5);
  EXPECT_EQ(three.steps[5].scheduled_tokens, 2);

  SetPool(4);
  const Played two = Play({{36, 7}, {60, 7}});
  EXPECT_EQ(two.Preemptions(), (Numbers{0, 1}));
  EXPECT_EQ(two.total.first_preemption->step, 5);
  EXPECT_EQ(two.total.first_preemption->needed_by, 1);
}

TEST_F(TrtllmTest, APromptsBlocksAreAllTakenWithItsFirstChunk) {
  scheduler.admission = "trtllm-max-utilization";
  scheduler.max_num_seqs = scheduler.max_num_batched_tokens = 64;
  EXPECT_EQ(Play({{160, 1}}).Each(kReserved), (Numbers{96, 32, 0}));
}

TEST_F(TrtllmTest, ARequestThatCouldSoonReuseIsSkippedAndBlocksNobody) {
  config.clients.max_tokens = 1;
  const std::vector<Ask> asks = {{40, 1, 0, 'A'}, {40, 1, 0, 'A'}, {40, 1}};
  EXPECT_EQ(StartsUnder("trtllm-no-evict", asks), (Numbers{0, 1, 0}));
  EXPECT_EQ(StartsUnder("trtllm-max-utilization", asks), (Numbers{0, 1, 0}));
  EXPECT_EQ(StartsUnder("static-batch", asks), (Numbers{0, 0, 0}));
}

// A window of 32 with a budget of 17 holds at most ceil(48 / 16) + 1 = 4 blocks, whatever the cap.
TEST_F(TrtllmTest, OnOtherLayoutsDemandFollowsTheLayoutsOwnRule) {
  SetLayers({{Retention::kSliding, 32}});
  scheduler.max_num_seqs = scheduler.max_num_batched_tokens = 17;
  EXPECT_EQ(StartsUnder("trtllm-no-evict", {{}, {}, {}}), (Numbers{0, 0, 1}));
}

}  // namespace
}  // namespace kvsim::internal
