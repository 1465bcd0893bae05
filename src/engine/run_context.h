#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "engine/clients.h"
#include "engine/metering/timeline.h"
#include "kvsim/replay.h"
#include "policy/eviction/future.h"
#include "policy/router/router.h"

namespace kvsim::internal {

// What all replicas of one run share.
struct RunContext {
  RunContext(const Trace& trace, const EngineConfig& config, const ReplayOptions& options);

  // Tells the router and the clients that a request has ended.
  void End(RequestId id, Nanos time) {
    const int replica = outcomes[id].replica;
    --loads[replica];
    ++ended;
    router->OnEnd(id, replica);
    clients.OnEnd(id, time);
  }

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
  const AdmissionEntry admission;
  std::unique_ptr<Router> router;
  Future future;
  Clients clients;
  Timeline timeline;
  std::vector<Outcome> outcomes;
  std::vector<std::int64_t> loads;  // by replica: requests sent to it and not ended
  std::int64_t ended = 0;
  std::int64_t work_since_report = 0;
};

}  // namespace kvsim::internal
