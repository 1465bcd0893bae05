// Synthetic traces. The same options give the same trace.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "kvsim/trace.h"
#include "kvsim/units.h"

namespace kvsim {

inline constexpr std::int64_t kMaxGenerated = 20'000'000;

// What is absent or empty follows the kind.
struct GenerateOptions {
  std::string kind = "chat";  // one of TraceKindNames()
  std::int64_t requests = 1000;
  std::uint64_t seed = 0;

  std::optional<double> request_rate;  // the mean, per second
  std::optional<double> burstiness;    // the gamma shape of gaps: 1 is Poisson, less is burstier
  // Distributions: "N", "uniform:LOW,HIGH", "exponential:MEAN" or "lognormal:MEDIAN,SIGMA".
  std::string input_tokens;  // that a turn adds to its prompt
  std::string output_tokens;
  std::string turns;                     // of a session
  std::optional<Tokens> prefix_tokens;   // of the shared text that opens a session
  std::optional<std::int64_t> prefixes;  // how many such texts there are
  std::optional<Tokens> block_size;      // of a hash id
};

// Throws Error.
Trace GenerateTrace(const GenerateOptions& options);

std::vector<std::string> TraceKindNames();

}  // namespace kvsim
