// Which exported series are which of an engine's metrics.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "study/observed/series.h"

namespace kvsim::internal {

enum class Signal : std::uint8_t {
  kUsage,  // a share of the pool
  kRunning,
  kWaiting,
  kPreemptions,  // this and the next four are per second
  kPromptTokens,
  kOutputTokens,
  kQueriedTokens,
  kHitTokens,
  kHitRate,
};

// A constant value between two dates.
struct Span {
  Nanos from = 0;
  Nanos to = 0;
  double value = 0;
};

// What one exported series says, with its gaps left out.
using Spans = std::vector<Span>;

struct EngineSeries {
  std::vector<Spans>& operator[](Signal signal) { return signals[static_cast<int>(signal)]; }
  const std::vector<Spans>& operator[](Signal signal) const {
    return signals[static_cast<int>(signal)];
  }

  // Each has a series for each engine, or for each part of a counter.
  std::array<std::vector<Spans>, static_cast<std::size_t>(Signal::kHitRate) + 1> signals;
  std::vector<std::string> left_out;  // the names of the other series
};

// Throws Error if there is none of an engine's, or they are of several models.
EngineSeries RecogniseSeries(const std::string& file, const std::vector<Series>& all);

}  // namespace kvsim::internal
