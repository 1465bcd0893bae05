#include "engine/core/run_context.h"

#include <algorithm>

#include "engine/observers/holding_recorder.h"
#include "engine/observers/miss_ledger.h"

namespace kvsim::internal {
namespace {

SimTime LastArrival(const Trace& trace, const ClientConfig& clients) {
  Nanos last = 0;
  if (clients.ignore_arrival_times) return last;
  for (const Request& request : trace.requests) last = std::max(last, request.arrival);
  return last;
}

}  // namespace

RunContext::RunContext(const Trace& trace, const EngineConfig& config, const ReplayOptions& options,
                       PackedOutcomes* packed)
    : trace(trace),
      config(config),
      options(options),
      future(trace),
      timeline(options, LastArrival(trace, config.clients)),
      outcomes(trace.requests.size(), packed) {
  if (config.misses && trace.knows_sharing)
    observers.push_back(std::make_unique<MissLedger>(trace, config, outcomes));
  if (options.holders) observers.push_back(std::make_unique<HoldingRecorder>(config));
  observes_blocks = std::ranges::any_of(observers, &RequestObserver::WantsBlocks);
}

}  // namespace kvsim::internal
