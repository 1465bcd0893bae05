// A replay with all of its steps, and ways to compare two.
#pragma once

#include <gtest/gtest.h>

#include <algorithm>
#include <string>
#include <tuple>
#include <vector>

#include "kvsim/error.h"
#include "kvsim/replay.h"

namespace kvsim::internal {

struct Observed : Replay {
  std::vector<StepRecord> steps;  // replica by replica
  std::string error;              // if not empty, the rest is
};

inline Observed Observe(const Trace& trace, const EngineConfig& config,
                        ReplayOptions options = {}) {
  std::vector<StepRecord> steps;
  options.on_step = [&](const StepRecord& step) { steps.push_back(step); };
  try {
    Observed observed = {ReplayTrace(trace, config, options)};
    for (int replica = 0; replica < config.all_ranks(); ++replica) {
      std::ranges::copy_if(steps, std::back_inserter(observed.steps),
                           [&](const StepRecord& step) { return step.replica == replica; });
    }
    return observed;
  } catch (const Error& error) {
    return {{}, {}, error.what()};
  }
}

// Each record as a row of numbers, in the order of its declaration.
using Figures = std::vector<double>;

inline void Append(Figures& row, double value) { row.push_back(value); }

template <typename Number, std::size_t kSize>
void Append(Figures& row, const std::array<Number, kSize>& values) {
  row.insert(row.end(), values.begin(), values.end());
}

inline void Append(Figures& row, const Figures& values) {
  row.insert(row.end(), values.begin(), values.end());
}

template <typename... Fields>
Figures RowOfFields(const Fields&... fields) {
  Figures row;
  (Append(row, fields), ...);
  return row;
}

inline Figures RowOf(const StepRecord& s) {
  return RowOfFields(s.replica, s.step, s.start, s.duration, s.running, s.waiting,
                     s.scheduled_tokens, s.preemptions, s.ledger);
}

inline Figures RowOf(const Outcome& o) {
  return RowOfFields(o.arrival, o.first_scheduled, o.first_token, o.finish, o.stalled,
                     o.output_tokens, o.hit_tokens, o.host_hit_tokens, o.preemptions, o.replica,
                     static_cast<int>(o.status), static_cast<int>(o.reason));
}

inline Figures RowOf(const Usage& u) {
  return RowOfFields(u.mean, u.peak, u.running.mean, u.running.peak, u.waiting.mean, u.waiting.peak,
                     u.table_entries.mean, u.table_entries.peak, u.host_bytes.mean,
                     u.host_bytes.peak);
}

inline Figures RowOf(const Interval& i) {
  return RowOfFields(i.start, i.duration, RowOf(i.usage), i.preemptions, i.prompt_tokens,
                     i.hit_tokens);
}

inline Figures RowOf(const HostTraffic& h) {
  return RowOfFields(h.stored_bytes, h.loaded_bytes, h.evicted_bytes, h.load_time,
                     h.prefill_time_saved);
}

inline Figures RowOf(const Activity& a) {
  const FirstPreemption p = a.first_preemption.value_or(FirstPreemption{});
  return RowOfFields(a.steps, a.end, a.computed_tokens, a.recomputed_tokens, a.preemptions, p.time,
                     p.replica, p.step, p.victim, p.needed_by, p.ledger, RowOf(a.usage), a.at_peak,
                     a.peak_time, a.at_end, RowOf(a.host));
}

template <typename Record>
testing::AssertionResult SameRows(const std::vector<Record>& a, const std::vector<Record>& b) {
  for (std::size_t i = 0; i < std::min(a.size(), b.size()); ++i) {
    const Figures left = RowOf(a[i]);
    const Figures right = RowOf(b[i]);
    if (left == right) continue;
    testing::Message lines;
    for (const Figures& row : {left, right}) {
      lines << "\n ";
      for (const double value : row) lines << " " << value;
    }
    return testing::AssertionFailure()
           << "row " << i << " differs in field "
           << std::ranges::mismatch(left, right).in1 - left.begin() << lines;
  }
  if (a.size() == b.size()) return testing::AssertionSuccess();
  return testing::AssertionFailure() << a.size() << " rows against " << b.size();
}

inline void ExpectSameTotals(const Replay& a, const Replay& b) {
  ASSERT_TRUE(SameRows(a.outcomes, b.outcomes));
  ASSERT_TRUE(SameRows(a.replicas, b.replicas));
  ASSERT_TRUE(SameRows<Activity>({a.total}, {b.total}));
  ASSERT_EQ(a.duplicated_bytes, b.duplicated_bytes);
}

inline void ExpectSame(const Observed& a, const Observed& b) {
  ASSERT_EQ(a.error, b.error);
  ASSERT_TRUE(SameRows(a.steps, b.steps));
  ASSERT_NO_FATAL_FAILURE(ExpectSameTotals(a, b));
  ASSERT_TRUE(SameRows(a.timeline, b.timeline));
}

inline Bytes UsablePool(const CacheConfig& cache) {
  return (*cache.blocks - 1) * cache.paging.block_bytes;
}

// Both identities of the ledger.
inline void ExpectWhole(const Ledger& ledger, const CacheConfig& cache, int pools = 1) {
  ASSERT_GE(std::ranges::min(ledger), 0) << testing::PrintToString(ledger);
  ASSERT_EQ(ledger[kAllocated], ledger[kLogical] + ledger[kRounding] + ledger[kOutOfWindow] +
                                    ledger[kReserved] + ledger[kPadding] - ledger[kShared]);
  ASSERT_EQ(ledger[kAllocated], ledger[kPhysicalPayload] + ledger[kRounding] +
                                    ledger[kPhysicalOutOfWindow] + ledger[kPhysicalReserved] +
                                    ledger[kPhysicalPadding]);
  if (!cache.blocks) return;
  ASSERT_EQ(ledger[kAllocated] + ledger[kCached] + ledger[kFree], pools * UsablePool(cache));
}

}  // namespace kvsim::internal
