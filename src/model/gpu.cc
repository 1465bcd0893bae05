#include "model/gpu.h"

#include <array>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "base/fail.h"
#include "base/names.h"

namespace kvsim::internal {
namespace {

constexpr auto kGpus = std::to_array<Gpu>({
    // name, capability, GiB, GB/s, TFLOPS, fp8, fp4, link GB/s
    {"a100-40gb", 80, 39.49, 1555, 312, false, false, 300},
    {"a100-80gb", 80, 79.25, 2039, 312, false, false, 300},
    {"h100", 90, 79.19, 3350, 989, true, false, 450},
    {"h100-pcie", 90, 79.19, 2000, 756, true, false, 0},
    {"h20", 90, 95.0, 4000, 148, true, false, 450, GpuClass::kCapped},
    {"h200", 90, 139.8, 4800, 989, true, false, 450},
    {"b200", 100, 178.35, 7700, 2250, true, true, 900},
    {"gb200", 100, 184.31, 8000, 2500, true, true, 900},
    {"b300", 103, 267.69, 7700, 2250, true, true, 900},
    {"gb300", 103, 276.5, 8000, 2500, true, true, 900},
    {"mi300x", 0, 191.98, 5300, 1307, true, false, 448},
    {"mi325x", 0, 255.98, 6000, 1307, true, false, 448},
    {"mi355x", 0, 287.98, 8000, 2517, true, true, 538},
    {"a10", 86, 22.06, 600, 125, false, false, 0},
    {"a10g", 86, 22.06, 600, 70, false, false, 0, GpuClass::kCapped},
    {"l4", 89, 22.03, 300, 121, true, false, 0},
    {"l40s", 89, 44.4, 864, 362, true, false, 0},
    {"rtx-3090", 86, 23.58, 936, 71, false, false, 0, GpuClass::kGeForce},
    {"rtx-4090", 89, 23.52, 1008, 165, true, false, 0, GpuClass::kGeForce},
    {"rtx-5090", 120, 31.36, 1792, 210, true, true, 0, GpuClass::kGeForce},
    {"rtx-pro-6000", 120, 94.97, 1597, 480, true, true, 0},
    {"dgx-spark", 121, 119.7, 273, 125, true, true, 0},
});

std::string LettersAndDigits(std::string_view name) {
  std::string kept(name);
  std::erase_if(kept, [](char c) { return !absl::ascii_isalnum(c); });
  return absl::AsciiStrToLower(kept);
}

}  // namespace

const Gpu& FindGpu(const std::string& name) {
  const std::string wanted = LettersAndDigits(name);
  for (const Gpu& gpu : kGpus) {
    if (LettersAndDigits(gpu.name) == wanted) return gpu;
  }
  Fail("--gpu must be one of %s, got \"%s\"; for another GPU give --gpu-memory and --step-time",
       absl::StrJoin(NamesIn(kGpus), ", "), name);
}

}  // namespace kvsim::internal
