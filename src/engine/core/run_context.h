#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "base/count.h"
#include "engine/core/observer.h"
#include "engine/core/outcome_table.h"
#include "engine/metering/timeline.h"
#include "engine/metering/token_gaps.h"
#include "kvsim/replay.h"
#include "policy/eviction/future.h"

namespace kvsim::internal {

// What all ranks of one run share.
struct RunContext {
  RunContext(const Trace& trace, const EngineConfig& config, const ReplayOptions& options,
             PackedOutcomes* packed);

  // Counts work done, and now and then reports progress.
  void Pulse(std::int64_t work = 1) {
    constexpr std::int64_t kWorkPerReport = 1 << 14;
    work_since_report += work;
    if (work_since_report < kWorkPerReport) return;
    work_since_report = 0;
    if (options.on_progress) options.on_progress(ended);
  }

  const Trace& trace;
  const EngineConfig& config;
  const ReplayOptions& options;
  Future future;
  Timeline timeline;
  GapHistogram token_gaps;
  OutcomeTable outcomes;
  std::vector<std::unique_ptr<RequestObserver>> observers;
  bool observes_blocks = false;  // some observer wants them
  std::int64_t ended = 0;
  std::int64_t work_since_report = 0;
};

// The part of a request's life that a rank serves.
enum class Role : std::uint8_t { kWhole, kPrefill, kDecode };

// What a rank tells the cluster around it.
class RankListener {
 public:
  virtual void OnFirstToken(int rank, RequestId id) = 0;
  // The request has had its answer, or will have none.
  virtual void OnEnd(int rank, RequestId id, SimTime time) = 0;
  // A prefill rank has computed the prompt, and holds its blocks for a decode rank to read.
  virtual void OnPrefilled(int rank, RequestId id, SimTime time) = 0;

 protected:
  ~RankListener() = default;
};

class TransferNetwork;

// One rank: a scheduler with a pool of its own. A replica has one for each data-parallel rank.
struct RankContext {
  RunContext& run;
  const EngineConfig& config;  // of its side, where prefill and decode differ
  const AdmissionEntry& admission;
  RankListener& listener;
  TransferNetwork* network;  // null for Role::kWhole
  int index;
  Role role;
};

}  // namespace kvsim::internal
