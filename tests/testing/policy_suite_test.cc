#include "kvsim/error.h"
#include "kvsim/testing.h"

namespace kvsim::testing {
namespace {

using ::testing::HasSubstr;
using ::testing::Optional;

const bool kEveryBuiltInPolicyKeepsEveryRule = [] {
  const Policies built_in;
  for (const AdmissionEntry& entry : built_in.admissions()) RegisterPolicySuite(entry.name);
  return true;
}();

template <typename Policy>
std::optional<std::string> BreachOf(std::string_view rule) {
  return FindBreach(rule, Settings().Set("admission", "mine"), Policies().Add<Policy>("mine"));
}

bool Fits(const Candidate& request, const EngineView& engine) {
  return request.prompt_need <= engine.available();
}

TEST(PolicySuiteTest, CatchesAPolicyThatNeverAdmits) {
  struct Never : AdmissionPolicy {
    Verdict Admit(const Candidate&, const EngineView&) override { return Verdict::Defer(); }
  };
  EXPECT_THAT(BreachOf<Never>("ends"), Optional(HasSubstr("with a burst: ")));
}

TEST(PolicySuiteTest, CatchesAPolicyThatRejectsEverything) {
  struct Closed : AdmissionPolicy {
    Verdict Admit(const Candidate&, const EngineView&) override { return Verdict::Reject(); }
  };
  EXPECT_THAT(BreachOf<Closed>("ends"), Optional(HasSubstr("no request finished")));
}

TEST(PolicySuiteTest, CatchesAPolicyThatAdmitsWhatCannotFit) {
  struct Reckless : AdmissionPolicy {
    Verdict Admit(const Candidate&, const EngineView&) override { return Verdict::Admit(); }
  };
  EXPECT_THAT(BreachOf<Reckless>("keeps_the_ledger_whole"), Optional(HasSubstr("request")));
}

TEST(PolicySuiteTest, CatchesStateThatOutlivesARun) {
  static int instances = 0;
  struct Remembers : AdmissionPolicy {
    Verdict Admit(const Candidate& request, const EngineView& engine) override {
      return engine.running() < limit && Fits(request, engine) ? Verdict::Admit()
                                                               : Verdict::Defer();
    }
    std::size_t limit = ++instances;
  };
  EXPECT_THAT(BreachOf<Remembers>("deterministic"), Optional(HasSubstr("in a second run")));
}

TEST(PolicySuiteTest, CatchesSmallRequestsThatOvertakeALargeOneForEver) {
  struct Overtakes : AdmissionPolicy {
    Verdict Admit(const Candidate& request, const EngineView& engine) override {
      return Fits(request, engine) ? Verdict::Admit() : Verdict::Skip();
    }
  };
  EXPECT_THAT(BreachOf<Overtakes>("starves_nobody"),
              Optional(HasSubstr("only after the others had stopped coming")));
}

TEST(PolicySuiteTest, CatchesAPromiseThatIsNotKept) {
  struct EveryTenthStep : AdmissionPolicy {
    Verdict Admit(const Candidate& request, const EngineView& engine) override {
      const bool due = engine.running() == 0 || engine.steps() % 10 == 0;
      return due && Fits(request, engine) ? Verdict::Admit() : Verdict::DeferUntilChange();
    }
  };
  EXPECT_THAT(BreachOf<EveryTenthStep>("same_without_fast_path"),
              Optional(HasSubstr("does a Defer promise too much?")));
}

TEST(PolicySuiteTest, AnUnknownRuleIsAnErrorAndNotAPass) {
  EXPECT_THROW(FindBreach("terminates", Settings()), Error);
}

}  // namespace
}  // namespace kvsim::testing
