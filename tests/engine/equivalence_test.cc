// Pairs of replays that must give the same result.
#include <gtest/gtest.h>

#include <vector>

#include "engine/observed.h"
#include "engine/random_case.h"

namespace kvsim::internal {
namespace {

void ExpectSameWithoutFastPath(Case made, Dice& dice) {
  SCOPED_TRACE(made);
  const ReplayOptions options = {.max_intervals = dice.OneOf({1, 16}),
                                 .timeline_peaks = dice.Chance(0.5)};
  const Observed fast = Observe(made.trace, made.config, options);
  made.config.fast_path = false;
  ExpectSame(fast, Observe(made.trace, made.config, options));
}

TEST(EquivalenceTest, TheFastPathChangesNothing) {
  ForSeeds(1500, [](Dice& dice) { ExpectSameWithoutFastPath(RandomCase(dice), dice); });
}

// These outlast a turn of the timing wheel, and the longest skip.
TEST(EquivalenceTest, NorDoesItWithOutputsOfThousandsOfTokens) {
  ForSeeds(40, [](Dice& dice) { ExpectSameWithoutFastPath(RandomCase(dice, 100), dice); });
}

// One kind of window under LRU, with or without full layers, and at times with smaller blocks.
Case RandomWindowCase(Dice& dice) {
  Case made = RandomVllmCase(dice);
  EngineConfig& config = made.config;
  const Tokens block_size = dice.OneOf({1, 1, 2, 4});
  LayerCache cache = {.retention = Retention::kFull, .kv_heads = 1, .head_dim = 1, .v_head_dim = 1};
  Layout layout;
  if (dice.Chance(0.8)) layout.layers.push_back({cache});
  cache.retention = dice.Chance(0.8) ? Retention::kSliding : Retention::kChunked;
  cache.window = block_size * dice.Between(2, 12);
  if (cache.retention == Retention::kSliding && dice.Chance(0.25)) cache.kv_heads = 2;
  layout.layers.insert(layout.layers.end(), dice.Between(1, 3), {cache});
  config.cache = {.paging = PageLayout(layout, {.block_size = block_size})};
  if (cache.retention == Retention::kChunked) config.cache.retention_interval.reset();
  config.scheduler.async_scheduling = block_size > 1 || dice.Chance(0.5);
  config.scheduler.max_model_len += 100;
  config.scheduler.max_num_batched_tokens += config.scheduler.chunked_prefill ? 8 : 100;
  if (dice.Chance(0.2)) config.scheduler.cache_aware_window = 4;
  if (dice.Chance(0.2)) AddRandomFleet(config, dice);
  AddRandomClients(made, dice);
  const Blocks least =
      MostBlocksHeld(config.cache.paging, config.scheduler.max_model_len, HoldingLimitsOf(config));
  if (dice.Chance(0.9)) config.cache.blocks = 1 + least + dice.Between(0, least * dice.Int(0, 3));
  return made;
}

TEST(EquivalenceTest, NorDoesItWhereWindowsFillOrDropCachedBlocks) {
  ForSeeds(1200, [](Dice& dice) { ExpectSameWithoutFastPath(RandomWindowCase(dice), dice); });
}

TEST(EquivalenceTest, TotalsDoNotDependOnTheTablesAskedFor) {
  ForSeeds(300, [](Dice& dice) {
    const Case made = RandomCase(dice);
    SCOPED_TRACE(made);
    const Observed detailed =
        Observe(made.trace, made.config,
                {.interval = dice.Between(20, 900) * kMillisecond, .timeline_peaks = true});
    if (!detailed.error.empty()) return;
    ExpectSameTotals(detailed, ReplayTrace(made.trace, made.config, {.max_intervals = 1}));
    ExpectSameTotals(detailed, ReplayTrace(made.trace, made.config,
                                           {.max_intervals = 16, .timeline_means_only = true}));
  });
}

TEST(EquivalenceTest, OneReplicaUnderAnyRouterIsAPlainRun) {
  ForSeeds(50, [](Dice& dice) {
    Case made = RandomCase(dice);
    made.config.replicas = 1;
    SCOPED_TRACE(made);
    const Observed plain = Observe(made.trace, made.config, {.max_intervals = 4});
    for (const std::string& router : RouterNames()) {
      made.config.router = router;
      ExpectSame(plain, Observe(made.trace, made.config, {.max_intervals = 4}));
    }
  });
}

TEST(EquivalenceTest, AHostTierThatHoldsNoBlockChangesNothing) {
  ForSeeds(100, [](Dice& dice) {
    Case made = RandomCase(dice);
    made.config.host = {};
    SCOPED_TRACE(made);
    const Observed plain = Observe(made.trace, made.config, {.max_intervals = 4});
    made.config.host = {.bytes = dice.Between(0, 1), .bytes_per_second = 1e6};
    ExpectSame(plain, Observe(made.trace, made.config, {.max_intervals = 4}));
  });
}

void ExpectReplicaIsARunOfItsShare(Case made, const Observed& fleet, int replica) {
  Trace share = {.chains = made.trace.chains};
  Observed expected;
  for (std::size_t i = replica; i < made.trace.requests.size(); i += made.config.replicas) {
    share.requests.push_back(made.trace.requests[i]);
    ASSERT_EQ(fleet.outcomes[i].replica, replica);
    expected.outcomes.emplace_back(fleet.outcomes[i]).replica = 0;
  }
  for (const StepRecord& step : fleet.steps) {
    if (step.replica == replica) expected.steps.emplace_back(step).replica = 0;
  }
  made.config.replicas = 1;
  const Observed alone = Observe(share, made.config);
  ASSERT_TRUE(SameRows(alone.steps, expected.steps));
  ASSERT_TRUE(SameRows(alone.outcomes, expected.outcomes));
}

TEST(EquivalenceTest, RoundRobinIsASeparateRunOfEachShare) {
  ForSeeds(200, [](Dice& dice) {
    Case made = RandomCase(dice, 1, /*is_cluster=*/false);
    made.config.replicas = dice.Int(2, 4);
    made.config.router = "round-robin";
    // Each of these couples the replicas.
    made.config.clients.max_concurrency.reset();
    made.trace.dependencies.clear();
    if (made.config.cache.eviction == "belady") made.config.cache.eviction = "lru";
    std::ranges::stable_sort(made.trace.requests, {}, &Request::arrival);
    SCOPED_TRACE(made);

    const Observed fleet = Observe(made.trace, made.config);
    for (int replica = 0; fleet.error.empty() && replica < made.config.replicas; ++replica) {
      ExpectReplicaIsARunOfItsShare(made, fleet, replica);
    }
  });
}

}  // namespace
}  // namespace kvsim::internal
