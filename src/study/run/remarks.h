// What a reader must be told beside a run's numbers.
#pragma once

#include <string>
#include <vector>

#include "kvsim/run.h"
#include "study/run/request_stats.h"

namespace kvsim::internal {

// Findings that change what the other figures mean, such as rejected requests.
std::vector<std::string> AlertsOf(const RunResult& run, const RunStats& stats);

// What one side's policies and the clients were taken to do, where the input does not say.
std::vector<std::string> PolicyAssumptions(const RunResult& run, const EngineConfig& config,
                                           const AdmissionEntry& admission);

// Routers that this trace gives nothing to go by.
std::vector<std::string> FleetWarnings(const RunResult& run);
std::vector<std::string> LoraWarnings(const RunResult& run, const Settings& settings);

}  // namespace kvsim::internal
