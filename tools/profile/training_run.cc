// What a profile-guided build runs to learn the engine's branches: generated traffic under the
// usual kinds of deployment. Code that it leaves out is still optimised in the ordinary way.
#include <memory>
#include <string>

#include "kvsim/layout.h"
#include "kvsim/replay.h"
#include "kvsim/trace_generator.h"
#include "model/paging/slots.h"

namespace kvsim {
namespace {

constexpr Bytes kPoolBytes = 48 * kGiB;

EngineConfig Deployment(const Paging& paging) {
  EngineConfig config;
  config.cache.paging = paging;
  config.cache.blocks = kPoolBytes / paging.block_bytes;
  config.scheduler.max_model_len = 131'072;
  config.scheduler.max_num_seqs = 256;
  config.step_time = ParseStepTime("linear:8000000,8000,4");
  return config;
}

EngineConfig Vllm(const std::string& model = "llama-3.1-8b") {
  return Deployment(PageLayout(LoadLayout(model), {.block_size = 32, .tensor_parallel_size = 1}));
}

EngineConfig Sglang(const std::string& model) {
  const auto [pools, paging] = internal::PageIntoSlots(LoadLayout(model), {.block_size = 1});
  EngineConfig config = Deployment(paging);
  config.cache.style = CacheStyle::kRadix;
  config.scheduler.admission = "sglang";
  config.scheduler.batching = Batching::kPrefillFirst;
  config.scheduler.victim = "least-generated";
  config.sglang.pools = pools;
  for (SlotPool* pool : {&config.sglang.pools.full, &config.sglang.pools.window}) {
    if (pool->exists()) pool->slots = *config.cache.blocks - 1;
  }
  return config;
}

EngineConfig WithDrafts(EngineConfig config) {
  config.cache.speculation = {.drafts = 3, .lookahead = 3, .hashes_next_token = true};
  config.acceptance_length = 2.4;
  return config;
}

EngineConfig WithFixedSteps(EngineConfig config) {
  config.step_time = ParseStepTime("fixed:40,12");
  return config;
}

EngineConfig WithOffload(EngineConfig config) {
  config.host = {.bytes = 4 * kPoolBytes, .bytes_per_second = 25e9};
  return config;
}

EngineConfig Replicated(EngineConfig config) {
  config.replicas = 3;
  return config;
}

EngineConfig Disaggregated(EngineConfig config) {
  config.prefill = std::make_shared<EngineConfig>(config);
  config.transfer_bytes_per_second = 50e9;
  return config;
}

void Train() {
  const Trace long_prompts = GenerateTrace({.requests = 3000,
                                            .request_rate = 3,
                                            .input_tokens = "lognormal:3000,1",
                                            .output_tokens = "lognormal:250,0.7"});
  const Trace mixed = GenerateTrace({.kind = "mixed", .requests = 1500, .request_rate = 10});
  const ReplayOptions options = {.max_intervals = 64, .timeline_means_only = true};
  // Most runs are of one replica with full attention, so those weigh most.
  const Trace busy_hour = GenerateTrace({.requests = 30'000,
                                         .request_rate = 3,
                                         .input_tokens = "lognormal:4000,1",
                                         .output_tokens = "lognormal:250,0.7",
                                         .turns = "exponential:1.5"});
  for (const EngineConfig& config :
       {Vllm(), WithFixedSteps(Vllm()), WithDrafts(WithFixedSteps(Vllm()))})
    ReplayTrace(busy_hour, config, options);
  for (const EngineConfig& config :
       {WithDrafts(Vllm()), WithDrafts(WithFixedSteps(Vllm())), WithOffload(Vllm()),
        Replicated(Vllm()), Disaggregated(Replicated(WithFixedSteps(Vllm()))), Vllm("gemma-3-27b"),
        Vllm("qwen3.5-27b"), Sglang("llama-3.1-8b"), Sglang("gpt-oss-20b")}) {
    for (const Trace* trace : {&long_prompts, &mixed}) ReplayTrace(*trace, config, options);
  }
}

}  // namespace
}  // namespace kvsim

int main() { kvsim::Train(); }
