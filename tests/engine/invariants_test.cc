// What holds of every replay, whatever its settings.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <map>
#include <vector>

#include "engine/observed.h"
#include "engine/random_case.h"

namespace kvsim::internal {
namespace {

template <typename Property>
void ForReplays(int cases, Property property) {
  ForSeeds(cases, [&](Dice& dice) {
    const Case made = RandomCase(dice);
    SCOPED_TRACE(made);
    const Observed run =
        Observe(made.trace, made.config, {.max_intervals = 8, .timeline_peaks = true});
    if (run.error.empty()) property(made, run);
  });
}

TEST(InvariantTest, NoReplayThatStartsIsStuck) {
  ForSeeds(1000, [](Dice& dice) {
    const Case made = RandomCase(dice);
    EXPECT_EQ(Observe(made.trace, made.config, {.max_intervals = 1}).error, "") << made;
  });
}

TEST(InvariantTest, TheLedgerAddsUpAtEveryStepAndThePoolIsWholeAtTheEnd) {
  ForReplays(500, [](const Case& made, const Observed& run) {
    for (const StepRecord& step : run.steps) {
      ASSERT_NO_FATAL_FAILURE(ExpectWhole(step.ledger, made.config.cache)) << "step " << step.step;
    }
    ExpectWhole(run.total.at_end, made.config.cache, made.config.all_ranks());
    for (int column = 0; column <= kAllocated; ++column) EXPECT_EQ(run.total.at_end[column], 0);
  });
}

TEST(InvariantTest, StepsKeepToTheirLimitsAndAddUpToTheCounts) {
  ForReplays(300, [](const Case& made, const Observed& run) {
    const SchedulerConfig& limits = made.config.scheduler;
    std::vector<Nanos> ends(made.config.all_ranks());
    Tokens computed = 0;
    for (const StepRecord& step : run.steps) {
      ASSERT_GE(step.start, ends[step.replica]);
      ASSERT_LE(step.running, limits.max_num_seqs);
      ASSERT_GT(step.scheduled_tokens, 0);
      // Where prefill comes first, a decode round has every running request whatever the budget.
      if (limits.batching == Batching::kMixed || step.load.prefills) {
        ASSERT_LE(step.scheduled_tokens, limits.max_num_batched_tokens);
      }
      ends[step.replica] = step.start + step.duration;
      computed += step.scheduled_tokens;
    }
    EXPECT_EQ(run.total.steps, std::ssize(run.steps));
    // A transfer or a load can outlast the last step, if its request has timed out.
    const bool may_abandon_load = made.config.clients.timeout && run.total.host.loaded_bytes > 0;
    if (!made.config.prefill && !may_abandon_load) {
      EXPECT_EQ(run.total.end, std::ranges::max(ends));
    }
    EXPECT_EQ(run.total.computed_tokens, computed);
  });
}

TEST(InvariantTest, EveryRequestHasAConsistentOutcome) {
  ForReplays(300, [](const Case& made, const Observed& run) {
    std::int64_t preemptions = 0;
    for (std::size_t i = 0; i < run.outcomes.size(); ++i) {
      const Outcome& outcome = run.outcomes[i];
      const Request& request = made.trace.requests[i];
      preemptions += outcome.preemptions;
      ASSERT_EQ(outcome.status == Status::kFinished, outcome.reason == Reason::kNone);
      ASSERT_LT(outcome.hit_tokens + outcome.host_hit_tokens, request.prompt);
      ASSERT_EQ(outcome.finish != kNever,
                outcome.status == Status::kFinished || outcome.status == Status::kTruncated);
      if (outcome.finish == kNever) continue;
      ASSERT_EQ(outcome.status == Status::kFinished, outcome.output_tokens == request.output);
      ASSERT_TRUE(std::ranges::is_sorted(std::array{outcome.arrival, outcome.first_scheduled,
                                                    outcome.first_token, outcome.finish}));
      ASSERT_GE(outcome.stalled, 0);
      ASSERT_LE(outcome.stalled, outcome.finish - outcome.first_scheduled);
    }
    EXPECT_EQ(run.total.preemptions, preemptions);
  });
}

// The steps of all replicas, summed at each instant from the warm-up on. Steps do not tell what an
// idle replica has cached, so only the columns up to `allocated` mean anything.
struct SummedSteps {
  SummedSteps(const std::vector<StepRecord>& steps, Nanos warmup, Nanos end) {
    std::map<Nanos, Ledger> changes;
    for (const StepRecord& step : steps) {
      for (int column = 0; column <= kAllocated; ++column) {
        const Bytes bytes = step.ledger[column];
        changes[std::max(step.start, warmup)][column] += bytes;
        changes[std::max(step.start + step.duration, warmup)][column] -= bytes;
      }
    }
    Ledger level{};
    Nanos since = warmup;
    for (const auto& [time, change] : changes) {
      for (int column = 0; column <= kAllocated; ++column) {
        mean[column] += 1.0 * level[column] * (time - since) / std::max<Nanos>(end - warmup, 1);
        level[column] += change[column];
      }
      if (level[kAllocated] > peak[kAllocated])
        std::tie(at_peak, peak_time) = std::pair(level, time);
      for (int column = 0; column <= kAllocated; ++column) {
        peak[column] = std::max(peak[column], level[column]);
      }
      since = time;
    }
  }

  MeanLedger mean{};
  Ledger peak{};
  Ledger at_peak{};
  Nanos peak_time = 0;
};

void ExpectMeansOfSteps(const Activity& activity, const SummedSteps& summed) {
  for (int column = 0; column <= kAllocated; ++column) {
    ASSERT_NEAR(activity.usage.mean[column], summed.mean[column], 1e-6) << column;
    ASSERT_GE(activity.usage.peak[column], summed.peak[column]) << column;
  }
}

void ExpectUsageOfSteps(const Activity& activity, const SummedSteps& summed) {
  ExpectMeansOfSteps(activity, summed);
  for (int column = 0; column <= kAllocated; ++column) {
    ASSERT_EQ(activity.usage.peak[column], summed.peak[column]) << column;
    ASSERT_EQ(activity.at_peak[column], summed.at_peak[column]) << column;
  }
  if (summed.peak[kAllocated] == 0) return;
  ASSERT_EQ(activity.peak_time, summed.peak_time);
}

Nanos EndOf(const std::vector<Interval>& timeline) {
  return timeline.empty() ? 0 : timeline.back().start + timeline.back().duration;
}

TEST(InvariantTest, MeansAndPeaksAreThoseOfTheStepsSummedAtEachInstant) {
  ForReplays(400, [](const Case& made, const Observed& run) {
    // A load holds blocks between steps too, and so does a rank that only keeps pace with others.
    if (run.total.host.loaded_bytes > 0 || made.config.data_parallel.in_lockstep) return;
    const Nanos warmup = made.config.warmup;
    // The whole run's peaks also count what transfers hold between steps.
    const auto expect = made.config.prefill ? ExpectMeansOfSteps : ExpectUsageOfSteps;
    expect(run.total, SummedSteps(run.steps, warmup, run.total.end));
    for (int replica = 0; replica < std::ssize(run.replicas); ++replica) {
      std::vector<StepRecord> own = run.steps;
      std::erase_if(own, [&](const StepRecord& step) { return step.replica != replica; });
      ExpectUsageOfSteps(run.replicas[replica], SummedSteps(own, warmup, run.total.end));
    }
    if (!made.config.cache.blocks || run.total.end <= warmup) return;
    const MeanLedger& mean = run.total.usage.mean;
    EXPECT_NEAR(mean[kAllocated] + mean[kCached] + mean[kFree],
                made.config.all_ranks() * UsablePool(made.config.cache), 1e-6);
  });
}

// `part` lasts for `duration` of the `whole` time.
void AddShare(const Usage& part, Nanos duration, Nanos whole, Usage& sum) {
  for (std::size_t i = 0; i < kLedgerColumns; ++i) {
    sum.mean[i] += part.mean[i] * duration / whole;
    sum.peak[i] = std::max(sum.peak[i], part.peak[i]);
  }
}

void ExpectSameLedger(const Usage& a, const Usage& b) {
  EXPECT_THAT(a.mean, testing::Pointwise(testing::DoubleNear(1e-6), b.mean));
  EXPECT_EQ(a.peak, b.peak);
}

TEST(InvariantTest, TheTimelineAddsUpToTheTotals) {
  ForReplays(400, [](const Case& made, const Observed& run) {
    ASSERT_EQ(EndOf(run.timeline), run.total.end);
    Interval sum;
    for (const Interval& interval : run.timeline) {
      ASSERT_EQ(interval.start, sum.duration);
      sum.duration += interval.duration;
      sum.preemptions += interval.preemptions;
      sum.hit_tokens += interval.hit_tokens;
      AddShare(interval.usage, interval.duration, run.total.end, sum.usage);
    }
    for (const Outcome& outcome : run.outcomes) {
      sum.hit_tokens -= outcome.hit_tokens + outcome.host_hit_tokens;
    }
    EXPECT_EQ(sum.hit_tokens, 0);
    EXPECT_EQ(sum.preemptions, run.total.preemptions);
    if (made.config.warmup > 0 || run.timeline.empty()) return;
    ExpectSameLedger(sum.usage, run.total.usage);
  });
}

TEST(InvariantTest, EachSidesLedgerHasAllThatRequestsReferToAtAnyTime) {
  int with_idle_holds = 0;
  ForReplays(300, [&](const Case& /*made*/, const Observed& run) {
    double allocated = 0;
    for (const Activity& side : run.sides) {
      const Usage& usage = side.usage;
      EXPECT_NEAR(usage.mean[kAllocated] + usage.mean[kShared], usage.referenced_bytes.mean, 1e-6);
      EXPECT_LE(usage.mean[kAllocated], usage.peak[kAllocated] + 1e-6);
      allocated += usage.mean[kAllocated];
    }
    with_idle_holds += allocated > run.total.usage.mean[kAllocated] + 1 ? 1 : 0;
  });
  EXPECT_GT(with_idle_holds, 0);
}

TEST(InvariantTest, EachSidesTimelineAddsUpToThatSidesTotals) {
  int sides = 0;
  ForReplays(300, [&](const Case& made, const Observed& run) {
    if (made.config.warmup > 0 || run.timeline.empty()) return;
    for (std::size_t side = 0; side < run.sides.size(); ++side, ++sides) {
      Usage sum;
      for (const Interval& interval : run.timeline)
        AddShare(interval.sides.at(side), interval.duration, run.total.end, sum);
      ExpectSameLedger(sum, run.sides[side].usage);
    }
  });
  EXPECT_GT(sides, 0);
}

TEST(InvariantTest, TheHostHoldsWhatWasStoredAndNotEvictedAndNeverMoreThanItsSize) {
  ForReplays(300, [](const Case& made, const Observed& run) {
    const HostTraffic& host = run.total.host;
    const Bytes capacity = made.config.SideOf(0).host.bytes * made.config.SideOf(0).ranks();
    EXPECT_LE(host.evicted_bytes, host.stored_bytes);
    EXPECT_LE(host.stored_bytes - host.evicted_bytes, capacity);
    // It evicts only to store as much again, so it never shrinks.
    EXPECT_LE(run.total.usage.host_bytes.peak, host.stored_bytes - host.evicted_bytes);
    if (host.stored_bytes > 0) return;
    for (const Outcome& outcome : run.outcomes) EXPECT_EQ(outcome.host_hit_tokens, 0);
  });
}

TEST(InvariantTest, PoliciesThatReserveNeverPreempt) {
  ForSeeds(500, [](Dice& dice) {
    Case made = RandomCase(dice, 1, /*is_cluster=*/false);
    made.config.scheduler.admission =
        dice.OneOf({"trtllm-no-evict", "static-batch", "orca-max", "orca-pow2", "orca-oracle"});
    EXPECT_EQ(ReplayTrace(made.trace, made.config).total.preemptions, 0) << made;
  });
}

}  // namespace
}  // namespace kvsim::internal
