#include "study/deployment/defaults.h"

#include <algorithm>
#include <string>

namespace kvsim::internal {
namespace {

struct PresetValue {
  std::string_view engine;
  std::string_view setting;
  std::string_view value;
};

// What belongs to an admission rule, such as its victim, comes with that rule instead.
constexpr PresetValue kPresets[] = {
    {"sglang", "admission", "sglang"},
    {"sglang", "async-scheduling", "false"},
    {"sglang", "block-size", "1"},
    {"sglang", "max-num-seqs", "2048"},  // the least that it derives from the pool

    {"trtllm", "admission", "trtllm-no-evict"},
    {"trtllm", "async-scheduling", "false"},
    {"trtllm", "block-size", "32"},
    {"trtllm", "max-num-batched-tokens", "8192"},
    {"trtllm", "max-num-seqs", "2048"},

    {"lightllm", "admission", "lightllm"},
    {"lightllm", "async-scheduling", "false"},
    {"lightllm", "block-size", "1"},
    {"lightllm", "max-num-batched-tokens", "16384"},
    {"lightllm", "long-prefill-token-threshold", "8192"},
    {"lightllm", "max-num-seqs", "256"},
};

void SetVllmServeDefaults(Settings& settings, std::string_view gpu, Bytes memory) {
  const bool huge = memory >= 160 * kGiB;
  const bool large = huge || (memory >= 70 * kGiB && !gpu.starts_with("a100"));
  settings.SetDefault("max-num-batched-tokens", huge ? "16384" : large ? "8192" : "2048");
  settings.SetDefault("max-num-seqs", large ? "1024" : "256");
}

std::string_view SglangChunk(Bytes memory) {
  if (memory < 20 * kGiB) return "2048";
  if (memory < 60 * kGiB) return "4096";
  return memory < 160 * kGiB ? "8192" : "16384";
}

}  // namespace

AdmissionEntry SetEngineDefaults(Settings& settings, std::string_view gpu,
                                 std::optional<Bytes> gpu_memory, const Policies& policies) {
  if (gpu_memory) SetVllmServeDefaults(settings, gpu, *gpu_memory);
  if (settings.Is("performance-mode", "throughput")) {
    for (const char* name : {"max-num-batched-tokens", "max-num-seqs"}) {
      if (!settings.IsGiven(name))
        settings.SetDefault(name, std::to_string(2 * settings.Int(name)));
    }
  }
  for (const PresetValue& preset : kPresets) {
    if (settings.Is("engine", preset.engine)) settings.SetDefault(preset.setting, preset.value);
  }
  if (gpu_memory && settings.Is("engine", "sglang")) {
    settings.SetDefault("max-num-batched-tokens", SglangChunk(*gpu_memory));
  }
  if (settings.Is("scheduling-policy", "priority")) settings.SetDefault("victim", "priority");
  AdmissionEntry admission = policies.Admission(settings.Text("admission"));
  for (const auto& [name, value] : admission.defaults) settings.SetDefault(name, value);
  return admission;
}

Tokens BatchedTokensFor(const Settings& settings, Tokens max_model_len) {
  Tokens budget = settings.Int("max-num-batched-tokens");
  if (settings.IsGiven("max-num-batched-tokens")) return budget;
  if (!settings.Bool("enable-chunked-prefill")) budget = std::max(budget, max_model_len);
  return std::min(budget, settings.Int("max-num-seqs") * max_model_len);
}

void SetBatchDefaults(Settings& settings, Tokens max_model_len) {
  const Tokens budget = BatchedTokensFor(settings, max_model_len);
  settings.SetDefault("max-num-batched-tokens", std::to_string(budget));
  settings.SetDefault("max-num-seqs",
                      std::to_string(std::min(settings.Int("max-num-seqs"), budget)));
}

}  // namespace kvsim::internal
