// Corrections to the terms of a step time, and the text of --step-time.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "kvsim/step_time.h"

namespace kvsim::internal {

// The terms of a step time fall into parts, each with one physical cause.
enum StepPart : std::uint8_t {
  kWeightsPart,
  kComputePart,
  kCachePart,
  kFixedPart,
  kSequencePart,
  kLaunchPart,
  kOutsidePart
};
inline constexpr std::array kStepPartNames = {"weights",  "compute", "cache",  "fixed",
                                              "sequence", "launch",  "outside"};

// A factor on the time of each part.
using Correction = std::array<double, kStepPartNames.size()>;

StepTime Corrected(StepTime time, const Correction& correction);

// Every step takes `factor` times as long. The time outside the engine stays.
StepTime Scaled(const StepTime& time, double factor);

// The factors of "roofline:WEIGHTS,COMPUTE,..."; nothing for another kind. Throws Error.
std::optional<Correction> ParseCorrection(std::string_view text);
std::string CorrectionText(const Correction& correction);

}  // namespace kvsim::internal
