#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "kvsim/units.h"

namespace kvsim::internal {

// GPUs of one class reach about the same share of their data sheets' rates. A capped card is rated
// well below what its chip can compute, so power does not hold it back. GeForce cards are capped
// too, and spend no bandwidth on correcting errors.
enum class GpuClass : std::uint8_t { kServer, kCapped, kGeForce };

struct Gpu {
  std::string_view name;
  int capability = 0;     // CUDA's, as major x 10 + minor; 0 for AMD
  double memory_gib = 0;  // what a process sees, which is less than the number on the box
  double memory_gb_per_s = 0;
  double tflops = 0;  // dense, 16-bit inputs, 32-bit sums
  bool fp8 = false;
  bool fp4 = false;
  double link_gb_per_s = 0;  // to its peers, one way; 0 is PCIe
  GpuClass gpu_class = GpuClass::kServer;

  Bytes memory() const { return static_cast<Bytes>(memory_gib * kGiB); }
};

// Ignores letter case and separators. Throws Error, listing the names.
const Gpu& FindGpu(const std::string& name);

}  // namespace kvsim::internal
