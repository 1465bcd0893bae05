// The discrete-event engine's front door, and what it hands back.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "kvsim/engine_config.h"
#include "kvsim/ledger.h"
#include "kvsim/outcome.h"
#include "kvsim/policies.h"
#include "kvsim/trace.h"

namespace kvsim {

// One step of one replica, read just after it was planned.
struct StepRecord {
  int replica = 0;
  std::int64_t step = 0;
  Nanos start = 0;
  Nanos duration = 0;
  std::int64_t running = 0;
  std::int64_t waiting = 0;
  Tokens scheduled_tokens = 0;
  std::int64_t preemptions = 0;  // so far
  Ledger ledger{};
  StepLoad load;
};

// A quantity over a span of time: its time-weighted mean and its true peak.
struct Level {
  double mean = 0;
  std::int64_t peak = 0;
};

// The pool and the queues over a span of time. While the engine is idle nothing is allocated,
// and cached blocks stay cached.
struct Usage {
  MeanLedger mean{};
  Ledger peak{};  // each column's own maximum
  Level running;
  Level waiting;
  Level table_entries;     // block-table positions of the running requests, over all groups
  Level host_bytes;        // resident in the host tier
  Level referenced_bytes;  // allocated + shared: a block counts once for each request that holds it
  std::array<Level, 3> pool_slots;  // allocated in SGLang's pools: full, window and state
};

struct Interval {
  Nanos start = 0;
  Nanos duration = 0;
  Usage usage;
  std::int64_t preemptions = 0;
  Tokens prompt_tokens = 0;  // of the requests first admitted in it
  Tokens hit_tokens = 0;     // of those, on the GPU or the host
  Misses<Tokens> misses{};   // and the others
  std::vector<Usage> sides;  // as Replay::sides, with ReplayOptions::timeline_peaks
};

// The first time that memory ran out.
struct FirstPreemption {
  Nanos time = 0;
  int replica = 0;
  std::int64_t step = 0;
  RequestId victim = 0;
  RequestId needed_by = 0;
  Ledger ledger{};  // of the last step before it
};

struct HostTraffic {
  Bytes stored_bytes = 0;
  Bytes loaded_bytes = 0;
  Bytes evicted_bytes = 0;
  Nanos load_time = 0;           // that requests waited for their loads, summed
  Nanos prefill_time_saved = 0;  // the step time that the loaded tokens would have added
};

// The prompts that a decode replica has pulled from prefill replicas. Bytes are of one of its GPUs.
struct TransferTraffic {
  std::int64_t transfers = 0;
  Bytes bytes = 0;
  Nanos time = 0;  // that requests waited for them, in the link's queue too, summed
};

// How often one of SGLang's pools was what ran out.
struct PoolPressure {
  std::int64_t shortages = 0;      // requests that first waited, or were retracted, for want of it
  std::int64_t evicted_slots = 0;  // to make room in it
};

// What one replica, or the whole fleet, did. A fleet's counts and means are sums, and its peaks
// are those of the sum at one instant.
struct Activity {
  std::int64_t steps = 0;
  Nanos end = 0;  // of the last step, or of any later wait that ended without one
  Tokens computed_tokens = 0;
  Tokens recomputed_tokens = 0;
  std::int64_t preemptions = 0;
  std::optional<FirstPreemption> first_preemption;
  Usage usage;       // from the warm-up to the end of the fleet's last step
  Ledger at_peak{};  // when `allocated` first reached its peak, so the columns add up
  Nanos peak_time = 0;
  Ledger at_end{};
  HostTraffic host;
  std::array<PoolPressure, 3> pools;  // full, window and state
  TransferTraffic transfers;
};

// The times between two deliveries of output to one client, for requests sent after the warm-up.
struct TokenGaps {
  struct Bucket {
    bool operator==(const Bucket&) const = default;

    double mean = 0;  // in nanoseconds, of gaps that differ by under 0.4%
    std::int64_t count = 0;
  };

  bool operator==(const TokenGaps&) const = default;

  std::vector<Bucket> buckets;  // the shortest first
  Nanos longest = 0;
};

// A request's block tables refer to `bytes` more, or fewer.
struct HoldingChange {
  Bytes bytes = 0;
  RequestId request = 0;

  bool operator==(const HoldingChange&) const = default;
};

// From `time` on, `count` of Holdings::changes hold on one replica.
struct HoldingStep {
  Nanos time = 0;
  std::int64_t first = 0;
  int count = 0;
  int replica = 0;
};

struct ReplicaMoment {
  Nanos time = 0;
  int replica = 0;
};

// Who held the memory. Steps and preemptions are in order of time.
struct Holdings {
  std::span<const HoldingChange> ChangesOf(const HoldingStep& step) const {
    return std::span(changes).subspan(step.first, step.count);
  }

  // With pages of one token, every decoding step makes the changes of the one before; such steps
  // share them.
  std::vector<HoldingChange> changes;
  std::vector<HoldingStep> steps;
  std::vector<ReplicaMoment> preemptions;  // at the start of the step that needed the room
};

struct Replay {
  std::vector<Outcome> outcomes;  // by RequestId
  Activity total;
  std::vector<Activity> replicas;  // empty if there is only one
  // Only these count, in their means, what transfers hold while a replica runs no step.
  std::vector<Activity> sides;     // the prefill replicas and the decode ones, if they are apart
  std::vector<Interval> timeline;  // of the whole fleet, from time 0
  Bytes duplicated_bytes = 0;      // copies beyond the first across replicas, at the last arrival
  TokenGaps token_gaps;
  std::optional<Holdings> holdings;  // with ReplayOptions::holders
};

struct ReplayOptions {
  // The length of the timeline's intervals. If absent, one that gives at most `max_intervals`.
  std::optional<Nanos> interval;
  std::int64_t max_intervals = 2048;
  // Whether a fleet's timeline needs peaks and each side's usage, which cost time. One replica's
  // always has peaks.
  bool timeline_peaks = false;
  // Called for every step; in time order within each replica.
  std::function<void(const StepRecord&)> on_step;
  // Called every few milliseconds of work with the requests ended so far. Throw to stop the run.
  std::function<void(std::int64_t ended)> on_progress;
  Policies policies;
  // Whether to record who holds each block, which costs time and memory for each that changes
  // hands. Run takes it from the settings.
  bool holders = false;
  // Called with a line of text whenever a request is preempted, or is first made to wait.
  std::function<void(std::string_view)> on_diagnostic;
  // Leaves out even one replica's peaks in each interval, which saves a little time.
  bool timeline_means_only = false;
  // Lets intervals in a row in which nothing happens be given as one, which saves memory.
  bool timeline_merges_idle = false;
};

// A pure function of its arguments. Throws Error if the engine would not start with `config`, or
// if some request can make no progress.
Replay ReplayTrace(const Trace& trace, const EngineConfig& config,
                   const ReplayOptions& options = {});

}  // namespace kvsim
