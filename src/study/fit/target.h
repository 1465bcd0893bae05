// The setting that `fit` looks for, in one deployment.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "kvsim/batch.h"
#include "study/fit/search.h"

namespace kvsim::internal {

enum class Sought : std::uint8_t { kPool, kReplicas, kLoad };

// Throws Error for a setting that fit cannot look for.
Sought SoughtBy(std::string_view setting);

// "16.0 GiB (8,193 blocks)", "3 replicas", "1.25x the rate"
std::string SoughtText(std::string_view setting, double value, Bytes block_bytes);

// Points on the dial stand for `unit` of the setting each, so that a pool in bytes is whole blocks.
struct FitTarget {
  // A pool's dial starts at its safest, to see how much of it is used. Throws Error.
  static FitTarget For(std::string setting, Job job, const Policies& policies);

  double ValueAt(double point) const { return point * unit; }
  // With every step taking `slowdown` times as long.
  Job JobAt(double point, double slowdown = 1) const;

  // Moves the dial's start to where `run`, made at the start, suggests that the answer is.
  void AimBy(const RunSummary& run);

  std::string setting;
  Job job;
  Dial dial;
  double unit = 1;
};

}  // namespace kvsim::internal
