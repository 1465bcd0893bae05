#include <gtest/gtest.h>

#include <cstdint>
#include <memory>
#include <tuple>
#include <utility>
#include <vector>

#include "engine/core/packed_outcomes.h"
#include "kvsim/run.h"
#include "kvsim/trace_generator.h"
#include "study/run/simulate.h"

namespace kvsim::internal {
namespace {

auto FieldsOf(const Outcome& o) {
  return std::tuple(o.arrival, o.first_scheduled, o.first_token, o.finish, o.stalled,
                    o.output_tokens, o.hit_tokens, o.host_hit_tokens, o.preemptions, o.replica,
                    o.status, o.reason, o.misses, o.prefill_replica);
}

// One of fifty a second, on eight replicas.
Outcome UsualOutcome(RequestId id) {
  const Nanos arrival = 20 * kMillisecond * id;
  return {.arrival = arrival,
          .first_scheduled = arrival + id % 100 * kMillisecond,
          .first_token = arrival + (100 + id % 900) * kMillisecond,
          .finish = arrival + (1 + id % 30) * kSecond,
          .output_tokens = 1 + id % 1000,
          .replica = static_cast<std::int16_t>(id % 8),
          .status = Status::kFinished};
}

TEST(PackedOutcomesTest, APageKeepsEveryFieldAtItsExtremes) {
  const std::vector<Outcome> outcomes = {
      {},
      UsualOutcome(12'345),
      {.arrival = kMaxTime, .first_scheduled = kMaxTime, .status = Status::kTimedOut},
      {.first_scheduled = kMaxTime,
       .first_token = kNever - 2,
       .finish = kNever - 1,
       .stalled = kMaxTime,
       .output_tokens = INT32_MAX,
       .hit_tokens = 1,
       .host_hit_tokens = 2,
       .preemptions = 3,
       .replica = INT16_MAX,
       .status = Status::kTruncated,
       .reason = Reason::kTimeout,
       .misses = {4, 5, 6, 7, 8, INT32_MAX},
       .prefill_replica = 9}};
  const std::vector<Request> requests = {{}, {.arrival = kMaxTime}, {}, {.arrival = 5}};
  PackedPage page(requests);
  page.Pack(outcomes);
  for (std::size_t row = 0; row < outcomes.size(); ++row) {
    EXPECT_EQ(FieldsOf(page[row]), FieldsOf(outcomes[row])) << row;
  }
}

TEST(PackedOutcomesTest, IdlePagesArePackedAndCanBeOpenedAgain) {
  constexpr RequestId kCount = 100'000;
  std::vector<Request> requests(kCount);
  for (RequestId id = 0; id < kCount; ++id) requests[id].arrival = UsualOutcome(id).arrival;
  PackedOutcomes outcomes(requests);
  for (RequestId id = 0; id < kCount; ++id) {
    outcomes.Open(id) = UsualOutcome(id);
    outcomes.PackIdlePages(std::int64_t{2} * id);
  }
  EXPECT_LT(outcomes.bytes(), 25 * outcomes.size());

  outcomes.Open(7).preemptions = 2;
  outcomes.PackAll();
  // 27, 30 and 35 bits of time, 10 of output and 3 of replica.
  EXPECT_LT(outcomes.bytes(), 14 * outcomes.size());
  for (RequestId id = 0; id < kCount; ++id) {
    Outcome expected = UsualOutcome(id);
    expected.preemptions = id == 7 ? 2 : 0;
    ASSERT_EQ(FieldsOf(outcomes[id]), FieldsOf(expected)) << id;
  }
}

TEST(RunWithoutOutcomesTest, GivesTheSameSummaryAsRun) {
  Trace trace = GenerateTrace({.requests = 10'000});
  for (Request& request : trace.requests) request.output = 1 + request.output % 8;
  Settings settings;
  for (const auto& [name, value] : {std::pair("model", "llama-3.1-8b"),
                                    {"gpu", "h100"},
                                    {"replicas", "2"},
                                    {"shared-prefix-tokens", "64"},
                                    {"rate-scale", "3"},
                                    {"start", "10s"},
                                    {"warmup", "20s"},
                                    {"request-timeout", "80ms"},
                                    {"slo", "ttft=30ms"}}) {
    settings.Set(name, value);
  }
  const RunResult whole = kvsim::Run(std::make_shared<const Trace>(trace), settings);
  const RunResult packed = RunWithoutOutcomes(std::move(trace), settings, {}, /*fewest_packed=*/0);
  EXPECT_EQ(packed.summary.dump(), whole.summary.dump());
  EXPECT_EQ(packed.replay.timeline.at(1).misses, whole.replay.timeline.at(1).misses);
  EXPECT_TRUE(packed.replay.outcomes.empty());
}

}  // namespace
}  // namespace kvsim::internal
