#include "engine/run_context.h"

#include <algorithm>

namespace kvsim::internal {
namespace {

Nanos LastArrival(const Trace& trace, const ClientConfig& clients) {
  Nanos last = 0;
  if (clients.ignore_arrival_times) return last;
  for (const Request& request : trace.requests) last = std::max(last, request.arrival);
  return last;
}

}  // namespace

RunContext::RunContext(const Trace& trace, const EngineConfig& config, const ReplayOptions& options)
    : trace(trace),
      config(config),
      options(options),
      admission(options.policies.Admission(config.scheduler.admission)),
      router(MakeRouter(config)),
      future(trace),
      clients(trace, config.clients),
      timeline(options, LastArrival(trace, config.clients)),
      outcomes(trace.requests.size()),
      loads(config.replicas) {}

}  // namespace kvsim::internal
