#include "kvsim/error.h"
#include "kvsim/testing.h"

namespace kvsim::testing {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::Le;
using ::testing::Not;

// Each needs 9 of the 10 blocks in the end, so the second is preempted once.
RunResult Crowded() {
  return Run(MakeTrace({{.prompt = 64, .output = 80, .count = 2}}), SmallEngine(10));
}

std::string Explanation(const ::testing::Matcher<const RunResult&>& matcher, const RunResult& run) {
  ::testing::StringMatchResultListener listener;
  EXPECT_FALSE(matcher.MatchAndExplain(run, &listener));
  return listener.str();
}

TEST(MatchersTest, AMissShowsTheValueAndTheFirstPreemption) {
  EXPECT_THAT(Crowded(), Meets("preemptions.total == 1"));
  EXPECT_THAT(Explanation(Meets("preemptions.total == 0"), Crowded()),
              AllOf(HasSubstr("expected preemptions.total == 0, got 1"),
                    HasSubstr("first preemption: request 1, to make room for request 0")));
}

TEST(MatchersTest, AnyMatcherAppliesToAnyMetric) {
  EXPECT_THAT(Crowded(), Metric("tokens.computed", 350));
  EXPECT_THAT(Explanation(Metric("tokens.computed", Le(300)), Crowded()),
              HasSubstr("tokens.computed is 350"));
}

TEST(MatchersTest, ANullMetricMatchesNothing) {
  EXPECT_THAT(Crowded(), Not(Meets("slo.attainment >= 0")));
  EXPECT_THAT(Crowded(), Not(Metric("slo.attainment", ::testing::_)));
}

TEST(MatchersTest, AnUnknownMetricIsAnError) {
  EXPECT_THROW(FindMiss(Crowded().summary, "preemption.total == 0"), Error);
}

TEST(MatchersTest, ARejectedRequestIsNotServed) {
  EXPECT_THAT(Crowded(), ServesEveryRequest());
  EXPECT_THAT(kvsim::Run(MakeTrace({{.prompt = 200, .output = 1}, {.prompt = 16, .output = 1}}),
                         SmallEngine(8)),
              Not(ServesEveryRequest()));
}

TEST(MakeTraceTest, OnlyPromptsWithOnePrefixShareIt) {
  const auto trace =
      MakeTrace({{.prompt = 80, .output = 1, .count = 2, .every_ms = 100, .shared = 32},
                 {.prompt = 80, .output = 1, .at_ms = 200, .shared = 32, .prefix = 1}});
  EXPECT_THAT(kvsim::Run(trace, SmallEngine(100)), Meets("tokens.hit == 32"));
}

}  // namespace
}  // namespace kvsim::testing
