// The policies that go by tenants and by predicted time, and what they see of the engine.
#include <gtest/gtest.h>

#include <memory>
#include <vector>

#include "engine/scene.h"

namespace kvsim::internal {
namespace {

class FairnessTest : public Scene {
 protected:
  static Trace WithTenants(const std::vector<Ask>& asks, const std::vector<TenantId>& tenants) {
    Trace trace = TraceOf(asks);
    trace.log.tenant_names = {"a", "b"};
    for (RequestId id = 0; id < std::ssize(tenants); ++id) trace.log.tenants.Set(id, tenants[id]);
    return trace;
  }
};

TEST_F(FairnessTest, ATenantPastItsShareLetsAnotherPass) {
  SetPool(8);
  const Trace trace =
      WithTenants(std::vector<Ask>(5, {.prompt = 20, .output = 10}), {0, 0, 0, 0, 1});
  EXPECT_EQ(Play(trace).Starts(), (Numbers{0, 0, 0, 0, 10}));
  scheduler.admission = "fair-share";
  EXPECT_EQ(Play(trace).Starts(), (Numbers{0, 0, 10, 10, 0}));
}

TEST_F(FairnessTest, ATenantThatIsAloneMayFillThePool) {
  SetPool(8);
  scheduler.admission = "fair-share";
  EXPECT_EQ(Play(std::vector<Ask>(4, {.prompt = 20, .output = 10})).Starts(), Numbers(4, 0));
}

TEST_F(FairnessTest, ARequestWhoseFirstTokenWouldBeLateIsShed) {
  scheduler.admission = "shed-by-ttft";
  scheduler.max_num_batched_tokens = scheduler.max_num_seqs = 100;
  scheduler.ttft_target = 4 * kStep;
  // Each takes one step, and is counted as waiting for one more.
  const Played played = Play(std::vector<Ask>(5, {.prompt = 100}));
  EXPECT_EQ(played.Fates(),
            (Words{"finished", "finished", "finished", "rejected policy", "rejected policy"}));
}

// Checks each sum against the requests that it stands for, whenever it is asked.
class Auditor final : public AdmissionPolicy {
 public:
  explicit Auditor(int& audits) : audits_(audits) {}

  Verdict Admit(const Candidate& request, const EngineView& engine) override {
    Totals expected;
    std::vector<TenantLoad> tenants = {{.tenant = 0}, {.tenant = 1}};
    for (std::size_t i = 0; i < engine.running(); ++i) {
      const RequestView running = engine.Running(i);
      expected.running_tokens += running.length();
      expected.output_left += running.max_tokens - running.generated;
      ++tenants[*running.tenant].running;
      tenants[*running.tenant].blocks += running.blocks;
    }
    for (const RequestView& waiting : engine.Waiting(engine.waiting())) {
      expected.waiting_tokens += waiting.length();
      ++tenants[*waiting.tenant].waiting;
    }
    std::erase_if(tenants, [](const TenantLoad& load) { return load.running + load.waiting == 0; });
    EXPECT_EQ(engine.totals(), expected);
    EXPECT_THAT(engine.tenants(), testing::ElementsAreArray(tenants));
    ++audits_;
    return request.prompt_need <= engine.available() ? Verdict::Admit() : Verdict::Defer();
  }

 private:
  int& audits_;
};

TEST_F(FairnessTest, RunningTotalsEqualTheSumsOverTheRequests) {
  SetPool(12);
  scheduler.async_scheduling = true;
  std::vector<Ask> asks;
  std::vector<TenantId> tenants;
  for (int i = 0; i < 12; ++i) {
    asks.push_back({.prompt = 10 + 3 * i, .output = 90 - 5 * i, .at = 7L * i});
    tenants.push_back(i % 3 / 2);
  }
  for (const Tokens drafts : {0, 2}) {
    cache.speculation.drafts = drafts;
    config.acceptance_length = 1.7;
    int audits = 0;
    SetPolicy([&] { return std::make_unique<Auditor>(audits); });
    EXPECT_GT(Play(WithTenants(asks, tenants)).total.preemptions, 0);
    EXPECT_GT(audits, 50);
  }
}

}  // namespace
}  // namespace kvsim::internal
