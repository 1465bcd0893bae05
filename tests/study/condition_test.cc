#include "kvsim/condition.h"

#include <gtest/gtest.h>

#include "kvsim/check.h"
#include "kvsim/error.h"

namespace kvsim::internal {
namespace {

TEST(ConditionTest, EachComparisonTreatsItsBoundAsItShould) {
  for (const auto& [sign, below, at, above] : {std::tuple("<=", true, true, false),
                                               {"<", true, false, false},
                                               {">=", false, true, true},
                                               {">", false, false, true},
                                               {"==", false, true, false},
                                               {"!=", true, false, true}}) {
    const Condition condition = Condition::Parse(std::string("steps") + sign + "5");
    EXPECT_EQ(std::tuple(condition.Accepts(4), condition.Accepts(5), condition.Accepts(6)),
              std::tuple(below, at, above))
        << sign;
  }
}

TEST(ConditionTest, TakesTheUnitsThatSuitTheMetric) {
  EXPECT_EQ(Condition::Parse("ledger.peak.allocated_bytes <= 2GiB").bound, 2147483648);
  EXPECT_EQ(Condition::Parse("latency.ttft_ms.p99 <= 2s").bound, 2000);
  EXPECT_EQ(Condition::Parse("latency.ttft_ms.p99 <= 2").bound, 2);
  EXPECT_EQ(Condition::Parse("slo.attainment >= 99%").bound, 0.99);
  EXPECT_EQ(Condition::Parse("queue.growing == false").bound, 0);
}

TEST(ConditionTest, RefusesWhatItCannotBeSureOf) {
  for (const char* text : {"", "steps", "<= 5", "steps <=", "steps <= nan", "steps =< 5",
                           "steps <= 1,000", "steps <= 5%", "steps <= 2GiB", "1 < steps < 5"}) {
    EXPECT_THROW(Condition::Parse(text), Error) << text;
  }
}

TEST(ToleranceTest, TheSignGivesTheDirectionThatIsLimited) {
  constexpr double kAny = 1e9;
  for (const auto& [text, least, most] : {std::tuple("+5%", -kAny, 210.0),
                                          {"-2%", 196.0, kAny},
                                          {"+-1%", 198.0, 202.0},
                                          {"±1 %", 198.0, 202.0},
                                          {"0%", 200.0, 200.0},
                                          {"+3", -kAny, 203.0}}) {
    const Tolerance tolerance = Tolerance::Parse(text);
    EXPECT_TRUE(tolerance.Accepts(200, least) && tolerance.Accepts(200, most)) << text;
    EXPECT_EQ(tolerance.Accepts(200, least - 0.5), least == -kAny) << text;
    EXPECT_EQ(tolerance.Accepts(200, most + 0.5), most == kAny) << text;
  }
  for (const char* text : {"", "%", "--5%", "five", "inf%"}) {
    EXPECT_THROW(Tolerance::Parse(text), Error) << text;
  }
}

}  // namespace
}  // namespace kvsim::internal
