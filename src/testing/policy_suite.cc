#include <algorithm>
#include <array>
#include <tuple>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "base/fail.h"
#include "base/names.h"
#include "base/random.h"
#include "kvsim/test_cases.h"
#include "settings/rows.h"

namespace kvsim::testing {

using namespace internal;

namespace {

// Served one at a time, the longest workload takes about 12,000 steps.
constexpr std::int64_t kMostSteps = 1'000'000;

struct Workload {
  std::string name;
  std::vector<Send> sends;
  Settings settings = SmallEngine(128).Set(kSetting.max_model_len, "1024");
};

Workload RandomWorkload(std::string name, std::uint64_t seed) {
  Random random(seed);
  Workload workload = {.name = std::move(name)};
  for (int i = 0; i < 60; ++i) {
    const Tokens shared = 64 * random.Between(0, 3);
    const Tokens output = random.Between(1, 200);
    workload.sends.push_back({.prompt = shared + random.Between(1, 400),
                              .output = output,
                              .at_ms = 4000 * random.Fraction(),
                              .max_tokens = output + random.Between(0, 200),
                              .shared = shared,
                              .prefix = static_cast<std::uint64_t>(random.Between(0, 2))});
  }
  return workload;
}

// Each asks for more than the pool holds.
std::vector<Workload> Pressures() {
  Workload windows = RandomWorkload("sliding windows", 2);
  windows.settings.Set(kSetting.sliding_window, "256");
  return {{"a burst", {{.prompt = 200, .output = 40, .count = 40}}},
          {"long outputs", {{.prompt = 16, .output = 700, .count = 8, .every_ms = 100}}},
          {"a shared system prompt",
           {{.prompt = 560, .output = 90, .count = 40, .every_ms = 20, .shared = 512}}},
          RandomWorkload("mixed lengths", 1),
          windows};
}

// Request 0 arrives early in a stream of small ones, which never lets the pool empty.
std::vector<Workload> Streams() {
  const Send stream = {.prompt = 150, .output = 20, .count = 600, .every_ms = 25, .max_tokens = 20};
  return {{"a long prompt among short ones",
           {{.prompt = 960, .output = 20, .at_ms = 200, .max_tokens = 20}, stream}},
          {"a long output among short ones",
           {{.prompt = 16, .output = 400, .at_ms = 200, .max_tokens = 400}, stream}}};
}

// A workload under the policy being tested. A rule is broken by throwing Error.
struct Trial {
  RunResult Replay(decltype(ReplayOptions::on_step) on_step = {}) const {
    return Run(trace, settings, {.on_step = std::move(on_step), .policies = policies});
  }

  std::shared_ptr<const Trace> trace;
  Settings settings;
  Policies policies;
};

void RequireSameOutcomes(const Replay& first, const Replay& second, std::string_view how) {
  const auto tell = [](const Outcome& o) {
    return absl::StrFormat("%s, started at %d ns, ended at %d ns, preempted %d times",
                           std::string(Name(o.status)), o.first_scheduled, o.finish, o.preemptions);
  };
  const auto [a, b] = std::ranges::mismatch(first.outcomes, second.outcomes, {}, tell, tell);
  if (a == first.outcomes.end()) return;
  Fail("request %d was %s, but %s it was %s", a - first.outcomes.begin(), tell(*a),
       std::string(how), tell(*b));
}

void Ends(const Trial& trial) {
  const RunResult run = trial.Replay([](const StepRecord& step) {
    if (step.step < kMostSteps) return;
    Fail("still going after %d steps and %d preemptions", step.step, step.preemptions);
  });
  if (std::ranges::count(run.replay.outcomes, Status::kFinished, &Outcome::status) == 0) {
    Fail("no request finished\n%s", Describe(run.summary));
  }
}

void Deterministic(const Trial& trial) {
  const RunResult first = trial.Replay();
  RequireSameOutcomes(first.replay, trial.Replay().replay,
                      "in a second run (does the policy keep state outside its instance?)");
}

// To be turned away is an answer; to wait until all others have gone is not.
void StarvesNobody(const Trial& trial) {
  const std::vector<Outcome> outcomes = trial.Replay().replay.outcomes;
  const Outcome& large = outcomes.front();
  if (large.finish != kNever && large.finish > outcomes.back().arrival) {
    Fail("request 0 arrived at %d ms and ended at %d ms, only after the others had stopped coming",
         large.arrival / kMillisecond, large.finish / kMillisecond);
  }
}

void KeepsTheLedgerWhole(const Trial& trial) {
  std::vector<Ledger> ledgers;
  const RunResult run =
      trial.Replay([&](const StepRecord& step) { ledgers.push_back(step.ledger); });
  const Bytes pool = (*run.config.cache.blocks - 1) * run.config.cache.paging.block_bytes;
  for (std::size_t step = 0; step < ledgers.size(); ++step) {
    const Ledger& l = ledgers[step];
    const Bytes held = l[kLogical] + l[kRounding] + l[kOutOfWindow] + l[kReserved] + l[kPadding];
    if (std::ranges::min(l) < 0 || l[kAllocated] != held - l[kShared] ||
        l[kAllocated] + l[kCached] + l[kFree] != pool) {
      Fail("the ledger of step %d does not add up to the pool of %d bytes: %s", step, pool,
           absl::StrJoin(l, ", "));
    }
  }
  if (const Bytes left = run.replay.total.at_end[kAllocated]; left != 0) {
    Fail("%d bytes are still allocated at the end", left);
  }
}

void SameWithoutFastPath(const Trial& trial) {
  RunResult run = trial.Replay();
  run.config.fast_path = false;
  RequireSameOutcomes(run.replay, ReplayTrace(*run.trace, run.config, {.policies = trial.policies}),
                      "when the policy was asked at every step (does a Defer promise too much?)");
}

struct Rule {
  std::string_view name;
  std::vector<Workload> (*workloads)();
  void (*require)(const Trial&);
};

constexpr std::array<Rule, 5> kRules = {{
    {"ends", Pressures, Ends},
    {"deterministic", Pressures, Deterministic},
    {"starves_nobody", Streams, StarvesNobody},
    {"keeps_the_ledger_whole", Pressures, KeepsTheLedgerWhole},
    {"same_without_fast_path", Pressures, SameWithoutFastPath},
}};

}  // namespace

std::vector<std::string> PolicyRules() { return NamesIn(kRules); }

std::optional<std::string> FindBreach(std::string_view rule, const Settings& settings,
                                      const Policies& policies) {
  const auto found = std::ranges::find(kRules, rule, &Rule::name);
  if (found == kRules.end()) {
    Fail("no rule is named \"%s\"; choose from %s", std::string(rule),
         absl::StrJoin(PolicyRules(), ", "));
  }
  for (Workload& workload : found->workloads()) {
    try {
      found->require({.trace = MakeTrace(workload.sends),
                      .settings = workload.settings.Merge(settings),
                      .policies = policies});
    } catch (const Error& error) {
      return absl::StrCat("with ", workload.name, ": ", error.what());
    }
  }
  return std::nullopt;
}

}  // namespace kvsim::testing
