// For GoogleTest: matchers on a run's metrics, and a ready suite for admission policies.
// Link to kvsim::testing. docs/own-policy.md is the guide.
#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <optional>
#include <ostream>
#include <string>
#include <utility>

#include "kvsim/test_cases.h"

namespace kvsim {

inline void PrintTo(const RunResult& run, std::ostream* out) {
  *out << "a run of " << run.replay.outcomes.size() << " requests";
}

namespace testing {

//   EXPECT_THAT(kvsim::Run(trace, SmallEngine(100)), Meets("preemptions.total == 0"));
MATCHER_P(Meets, condition, std::string(negation ? "does not meet " : "meets ") + condition) {
  const std::optional<std::string> miss = FindMiss(arg.summary, condition);
  if (miss) *result_listener << "\n" << *miss;
  return !miss;
}

//   EXPECT_THAT(run, Metric("latency.ttft_ms.p99", DoubleNear(120, 5)));
MATCHER_P2(Metric, path, matcher,
           std::string(path) + " " + ::testing::DescribeMatcher<double>(matcher, negation)) {
  const std::optional<double> value = ValueOf(arg.summary, path);
  *result_listener << "\n"
                   << path << " is " << (value ? ::testing::PrintToString(*value) : "null") << "\n"
                   << Describe(arg.summary);
  return value && ::testing::Value(*value, matcher);
}

// None was rejected, truncated or timed out. Turning work away improves most other metrics.
inline auto ServesEveryRequest() {
  return ::testing::AllOf(Meets("requests.rejected == 0"), Meets("requests.truncated == 0"),
                          Meets("requests.timed_out == 0"));
}

class PolicyRuleTest : public ::testing::Test {
 public:
  PolicyRuleTest(std::string rule, Settings settings, Policies policies)
      : rule_(std::move(rule)), settings_(std::move(settings)), policies_(std::move(policies)) {}

  void TestBody() override {
    if (const auto breach = FindBreach(rule_, settings_, policies_)) FAIL() << *breach;
  }

 private:
  std::string rule_;
  Settings settings_;
  Policies policies_;
};

// Adds the test NAME.RULE for each of PolicyRules(). Call it before the tests run, as in
//   const bool kSuite = RegisterPolicySuite("headroom", Policies().Add<Headroom>("headroom"));
inline bool RegisterPolicySuite(const std::string& name, const Policies& policies = {},
                                Settings settings = {}) {
  settings.Set("admission", name);
  for (const std::string& rule : PolicyRules()) {
    ::testing::RegisterTest(name.c_str(), rule.c_str(), nullptr, nullptr, __FILE__, __LINE__,
                            [=] { return new PolicyRuleTest(rule, settings, policies); });
  }
  return true;
}

}  // namespace testing
}  // namespace kvsim
