// What became of a set of requests: all of a run's, one replica's, or those of one tenant or
// priority.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "engine/core/packed_outcomes.h"
#include "kvsim/run.h"
#include "study/run/distribution.h"
#include "study/run/latency.h"

namespace kvsim::internal {

inline constexpr std::array kStatuses = {Status::kFinished, Status::kTruncated, Status::kRejected,
                                         Status::kTimedOut};

struct RequestTotals {
  std::int64_t requests = 0;
  std::array<std::array<std::int64_t, 6>, kStatuses.size()> by_status_and_reason{};
  Tokens prompt = 0;           // of those not rejected
  Tokens admitted_prompt = 0;  // of those that started
  Tokens output = 0;
  Tokens hit = 0;
  Tokens host_hit = 0;
  Misses<Tokens> misses{};
  std::int64_t preemptions = 0;
  std::int64_t preempted = 0;
  std::int64_t most_preemptions = 0;
  std::int64_t within_slo = 0;
  Nanos last_sent = 0;

  std::int64_t Count(Status status) const;
  std::int64_t Count(Status status, Reason reason) const {
    return by_status_and_reason[static_cast<int>(status)][static_cast<int>(reason)];
  }
};

struct RequestStats {
  RequestTotals all;
  // The rest is of the requests sent after the warm-up.
  RequestTotals measured;
  std::array<std::optional<Distribution>, kLatencyNames.size()> latency;
};

struct GroupStats {
  std::string name;
  RequestStats requests;
  std::optional<Level> held_bytes;
};

struct RunStats {
  RequestStats total;
  // Of a request that is handed on, the prefill side has the prompt with its hits and misses, and
  // the decode side the output. Each has its own preemptions, and both have the latencies.
  std::vector<RequestStats> by_replica;  // empty if there is only one
  std::vector<RequestStats> by_side;     // as Replay::sides
  std::vector<GroupStats> by_priority;   // empty if there are too many
  std::vector<GroupStats> by_tenant;     // empty if the trace names none
  bool has_slo = false;
  bool queue_growing = false;
  bool decode_queue_growing = false;  // with disaggregation: that side's, or the link's
};

RunStats MeasureRequests(const RunResult& run, const std::optional<Slo>& slo);
// Of a run whose outcomes are in `packed`.
RunStats MeasureRequests(const RunResult& run, const std::optional<Slo>& slo,
                         const PackedOutcomes& packed);

}  // namespace kvsim::internal
