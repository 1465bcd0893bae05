// Small traces and engines for tests, and the rules that every admission policy must keep.
// Needs no test framework: kvsim/testing.h puts these in GoogleTest, and kvsim.testing in pytest.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "kvsim/run.h"

namespace kvsim::testing {

// Requests that are alike.
struct Send {
  Tokens prompt = 0;
  Tokens output = 0;
  std::int64_t count = 1;
  double at_ms = 0;     // when the first arrives
  double every_ms = 0;  // and the gap to each next one
  Tokens max_tokens = 0;
  std::int32_t priority = 0;
  // The first `shared` tokens are the same in all prompts with this `prefix`; the rest are not.
  Tokens shared = 0;
  std::uint64_t prefix = 0;
};

//   MakeTrace({{.prompt = 1120, .output = 110},
//              {.prompt = 64, .output = 9, .count = 8, .at_ms = 150}})
std::shared_ptr<const Trace> MakeTrace(const std::vector<Send>& sends);

// A full-attention model with `blocks` usable blocks of 16 tokens, and steps of 10 ms.
Settings SmallEngine(Blocks blocks);

// A metric such as "latency.ttft_ms.p99"; nothing if it is null. Throws Error if there is none.
std::optional<double> ValueOf(const Json& summary, std::string_view metric);

// A few lines on what shaped a run: its pool, the requests turned away, the first preemption.
std::string Describe(const Json& summary);

// Why the run does not meet a condition such as "preemptions.total == 0"; nothing if it does. A
// null metric meets no condition. Throws Error if there is no such metric.
std::optional<std::string> FindMiss(const Json& summary, std::string_view condition);

// "ends", "deterministic", "starves_nobody", "keeps_the_ledger_whole", "same_without_fast_path".
std::vector<std::string> PolicyRules();

// Puts a policy through a set of small workloads, and says how it broke `rule`; nothing if it kept
// it. `settings` name the policy, and win over the workloads' own.
std::optional<std::string> FindBreach(std::string_view rule, const Settings& settings,
                                      const Policies& policies = {});

}  // namespace kvsim::testing
