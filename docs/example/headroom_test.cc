#include "headroom.h"

#include <kvsim/testing.h>

namespace {

namespace kt = kvsim::testing;

const bool kSuite = kt::RegisterPolicySuite("headroom", MyPolicies());

// Each request starts with 4 blocks and grows to 9, and the pool has 10.
kvsim::RunResult TwoGrowingRequests(const char* admission) {
  return kvsim::Run(kt::MakeTrace({{.prompt = 64, .output = 80, .count = 2}}),
                    kt::SmallEngine(10).Set("admission", admission), {.policies = MyPolicies()});
}

TEST(HeadroomTest, VllmAdmitsBothAndMustPreemptOne) {
  EXPECT_THAT(TwoGrowingRequests("vllm"), kt::Meets("preemptions.total == 1"));
}

TEST(HeadroomTest, TheSecondWaitsInstead) {
  const kvsim::RunResult run = TwoGrowingRequests("headroom");

  EXPECT_THAT(run, kt::ServesEveryRequest());
  EXPECT_THAT(run, kt::Meets("preemptions.total == 0"));
  EXPECT_THAT(run, kt::Metric("latency.queue_ms.max", testing::DoubleNear(800, 20)));
}

}  // namespace
