// The ledger of misses and the record of holders, on random cases.
#include <gtest/gtest.h>

#include <numeric>
#include <optional>

#include "engine/holdings.h"
#include "engine/naive/misses.h"
#include "engine/observed.h"
#include "engine/observers/holding_recorder.h"
#include "engine/random_case.h"

namespace kvsim::internal {
namespace {

TEST(MissLedgerTest, AgreesWithTheNaiveModelOnEveryLayoutTierAndFleet) {
  Misses<Tokens> seen{};
  ForSeeds(300, [&](Dice& dice) {
    Case made = RandomVllmCase(dice);
    made.trace.knows_sharing = true;
    // With only chunked layers, any prompt "hits" up to a chunk's end, which nobody has computed.
    const auto is_chunked = [](auto& kind) { return kind.retention == Retention::kChunked; };
    if (std::ranges::all_of(made.config.cache.paging.kinds, is_chunked)) return;
    if (dice.Chance(0.25)) {
      AddRandomSpeculation(made.config, dice);
    } else {
      if (dice.Chance(0.3)) AddRandomHostTier(made.config, dice);
      if (dice.Chance(0.4)) AddRandomFleet(made.config, dice);
    }
    SCOPED_TRACE(made);
    const Observed run = Observe(made.trace, made.config, {.max_intervals = 1});
    if (!run.error.empty()) return;
    std::optional<naive::Fleet> ended;
    try {
      ended.emplace(made.trace, made.config);
    } catch (const naive::Stuck&) {
      return;  // where vLLM would hang, as NaiveModelTest shows
    }
    const naive::Fleet& fleet = *ended;
    const naive::MissLedger ledger(made.trace, made.config, fleet);
    for (const naive::Job& job : fleet.jobs()) {
      ASSERT_EQ(run.outcomes[job.id].misses, ledger.Of(job)) << "request " << job.id;
      for (std::size_t i = 0; i < kMissCauses; ++i) seen[i] += run.outcomes[job.id].misses[i];
    }
  });
  EXPECT_GT(std::ranges::min(seen), 0);
}

// An independent witness of `evicted`: where nothing is ever evicted, no token may be blamed on it.
TEST(MissLedgerTest, BlamesNoEvictionInAnUnboundedPoolUnderAnyEngine) {
  ForSeeds(300, [](Dice& dice) {
    Case made = RandomCase(dice);
    made.trace.knows_sharing = true;
    made.config.cache.blocks.reset();
    made.config.prefill = nullptr;
    SCOPED_TRACE(made);
    const Observed run = Observe(made.trace, made.config, {.max_intervals = 1});
    for (const Outcome& outcome : run.outcomes) ASSERT_EQ(outcome.misses[kEvicted], 0);
  });
}

TEST(MissLedgerTest, IsTheSameOnTheFastPathAndAddsUpInEveryInterval) {
  ForSeeds(200, [](Dice& dice) {
    Case made = RandomCase(dice);
    made.trace.knows_sharing = true;
    SCOPED_TRACE(made);
    const Observed fast = Observe(made.trace, made.config, {.max_intervals = 16});
    made.config.fast_path = false;
    const Observed plain = Observe(made.trace, made.config, {.max_intervals = 16});
    for (std::size_t id = 0; id < fast.outcomes.size(); ++id) {
      ASSERT_EQ(fast.outcomes[id].misses, plain.outcomes[id].misses) << "request " << id;
    }
    for (const Interval& part : fast.timeline) {
      ASSERT_EQ(std::reduce(part.misses.begin(), part.misses.end(), part.hit_tokens),
                part.prompt_tokens);
    }
  });
}

TEST(HoldingsTest, AddUpToTheLedgersReferencesAtEveryStepAndChangeNothing) {
  ForSeeds(300, [](Dice& dice) {
    Case made = RandomCase(dice);
    SCOPED_TRACE(made);
    ExpectHoldingsAddUp(made);
  });
}

TEST(HoldingRecorderTest, StepsThatMakeTheSameChangesInAnyOrderShareThem) {
  HoldingRecorder recorder(EngineConfig{});
  for (Nanos start = 0; start < 100; ++start) {
    const RequestId first = start % 2 == 0 ? 4 : 7;
    for (const RequestId request : {first, 11 - first})
      recorder.OnBlocks(0, request, start < 60 ? 2 : -3);
    recorder.OnLevel(0, start);
  }
  Replay replay;
  recorder.OnFinish(replay);
  const Holdings holdings = replay.holdings.value_or(Holdings{});
  EXPECT_EQ(holdings.changes.size(), 4);
  ASSERT_EQ(holdings.steps.size(), 100);
  EXPECT_EQ(holdings.steps[59].time, 59);
  EXPECT_EQ(holdings.ChangesOf(holdings.steps[59])[1], (HoldingChange{2, 7}));
  EXPECT_EQ(holdings.ChangesOf(holdings.steps[60])[0], (HoldingChange{-3, 4}));
}

}  // namespace
}  // namespace kvsim::internal
